/**
 * Samples, live-migrates and pins the domains of libvirt, through `virsh`.
 *
 * @module forerun/libvirt
 */
export { LiveMigrationMover, type LiveMigrationMoverOptions } from '../../act/libvirt-migration-mover.js';
export { VcpuPinMover, type VcpuPinMoverOptions } from '../../act/libvirt-pin-mover.js';
export type { LibvirtOptions } from '../../system/libvirt.js';
export { collectDomain, type CollectDomainOptions, libvirtDomains } from '../../usage/libvirt.js';
