import { fileURLToPath } from 'node:url';
import Database from 'libsql';

export const ADMIN = { username: 'admin', password: 'hunter2', project: 'admin' };

export const besideThis = (name) => fileURLToPath(new URL(name, import.meta.url));

/** Long enough that a loaded machine never makes a host look dead or a message late. */
const PATIENCE_SECONDS = 3600;

/** Makes the databases in `folder`, and gives the text of each configuration file. Every address is in `urls`. */
export function settingsOf(folder, urls) {
  const database = (name) => ({
    connection: `sqlite:///${newDatabase(`${folder}/${name}.db`)}`,
    sqlite_synchronous: false,
  });
  const login = {
    auth_type: 'password',
    auth_url: urls.keystone,
    username: ADMIN.username,
    password: ADMIN.password,
    project_name: ADMIN.project,
    user_domain_name: 'Default',
    project_domain_name: 'Default',
  };
  const tokens = { ...login, www_authenticate_uri: urls.keystone, service_token_roles_required: true };
  const keys = { key_repository: `${folder}/keys` };
  return {
    'keystone.conf': ini({
      DEFAULT: { use_stderr: true },
      database: database('keystone'),
      identity: { password_hash_rounds: 4 },
      fernet_tokens: keys,
      fernet_receipts: keys,
      credential: keys,
    }),
    'placement.conf': ini({
      DEFAULT: { use_stderr: true },
      placement_database: { ...database('placement'), sync_on_startup: true },
      keystone_authtoken: tokens,
    }),
    'nova.conf': ini({
      DEFAULT: {
        use_stderr: true,
        host: 'controller',
        my_ip: '127.0.0.1',
        state_path: folder,
        transport_url: 'fake:/',
        compute_driver: 'fake.ScriptedDriver',
        enabled_apis: 'osapi_compute',
        osapi_compute_listen: '127.0.0.1',
        osapi_compute_listen_port: new URL(urls.nova).port,
        periodic_enable: false,
        report_interval: PATIENCE_SECONDS / 2,
        service_down_time: PATIENCE_SECONDS,
        rpc_response_timeout: PATIENCE_SECONDS,
      },
      database: database('nova'),
      api_database: database('nova-api'),
      wsgi: { api_paste_config: besideThis('api-paste.ini'), keep_alive: false },
      oslo_concurrency: { lock_path: folder },
      oslo_messaging_notifications: { driver: 'noop' },
      quota: { driver: 'nova.quota.NoopQuotaDriver' },
      vnc: { enabled: false },
      keystone_authtoken: tokens,
      placement: { ...login, endpoint_override: urls.placement },
      neutron: { ...login, endpoint_override: urls.standIn },
      glance: { endpoint_override: urls.standIn },
    }),
  };
}

/** Keystone leaves reads open, which in SQLite's default mode would lock out its own writes. */
function newDatabase(path) {
  const database = new Database(path);
  database.exec('PRAGMA journal_mode = WAL');
  database.close();
  return path;
}

function ini(sections) {
  const lines = Object.entries(sections).flatMap(([name, values]) => [
    `[${name}]`,
    ...Object.entries(values).map(([key, value]) => `${key} = ${value}`),
  ]);
  return `${lines.join('\n')}\n`;
}
