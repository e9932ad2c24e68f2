/**
 * Live migration through OpenStack Nova.
 *
 * @module forerun/openstack
 */
export type { ApplicationCredential, KeystoneOptions, PasswordCredential } from './keystone.js';
export { NovaMover, type NovaMoverOptions } from './mover.js';
