"""Serves Placement on loopback. Argument: the port. OS_PLACEMENT_CONFIG_DIR names the folder of placement.conf."""
import sys
from wsgiref.simple_server import make_server

from placement import wsgi

make_server('127.0.0.1', int(sys.argv[1]), wsgi.init_application()).serve_forever()
