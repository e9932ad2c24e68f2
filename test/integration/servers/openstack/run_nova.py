"""Runs Nova's API, conductor, scheduler and two compute hosts. Argument: the configuration file.

They share one process, so that their messages need no broker. The metadata service is not started.
"""
import nova.monkey_patch  # Must come before any other import.

import sys
import time
import uuid

from nova import config, context, objects, service
from nova.conf import CONF
from nova.db import migration
from nova.virt import fake
from oslo_log import log


class ScriptedDriver(fake.FakeLiveMigrateDriver):
    """Nova's own driver migrates in five seconds, a window that a test on a loaded machine could miss.

    By its name, a server can instead migrate until it is aborted ('endless'), arrive just as it is aborted
    ('stubborn'), or crash ('breaking').
    """

    aborted = set()

    def live_migration(self, context, instance, dest, post_method, recover_method, block_migration, migrate_data):
        if instance.display_name == 'breaking':
            raise RuntimeError('The hypervisor crashed')
        if instance.display_name not in ('endless', 'stubborn'):
            return super().live_migration(
                context, instance, dest, post_method, recover_method, block_migration, migrate_data)
        while instance.uuid not in self.aborted:
            time.sleep(0.1)
        self.aborted.remove(instance.uuid)
        if instance.display_name == 'stubborn':
            return post_method(context, instance, dest, block_migration, migrate_data)
        recover_method(context, instance, dest, migrate_data, migration_status='cancelled')

    def live_migration_abort(self, instance):
        self.aborted.add(instance.uuid)
        super().live_migration_abort(instance)


fake.ScriptedDriver = ScriptedDriver
config.parse_args(['nova', '--config-file', sys.argv[1]])
log.setup(CONF, 'nova')
objects.register_all()
admin = context.get_admin_context()

migration.db_sync(database='api')
migration.db_sync(database='main')
# Cell 0 holds only servers that could not be scheduled, so it can share the database.
cells = [
    objects.CellMapping(admin, uuid=id, transport_url=CONF.transport_url, database_connection=CONF.database.connection)
    for id in (objects.CellMapping.CELL0_UUID, str(uuid.uuid4()))
]
for cell in cells:
    cell.create()

service.Service.create(binary='nova-conductor', topic='conductor').start()
for host in 'a', 'b':
    service.Service.create(binary='nova-compute', topic='compute', host=host).start()
objects.host_mapping.discover_hosts(admin)
service.Service.create(binary='nova-scheduler', topic='scheduler').start()
api = service.WSGIService('osapi_compute')
api.start()
api.wait()
