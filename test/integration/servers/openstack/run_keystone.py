"""Serves Keystone on loopback. Arguments: its configuration file and the port."""
import sys
from wsgiref.simple_server import make_server

from keystone.server.flask import core

config, port = sys.argv[1:]
# Keystone reads the command line too.
del sys.argv[1:]
make_server('127.0.0.1', int(port), core.initialize_application('public', config_files=[config])).serve_forever()
