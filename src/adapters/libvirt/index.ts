/**
 * Samples, live-migrates and pins the domains of libvirt, through `virsh`.
 *
 * @module forerun/libvirt
 */
export { LiveMigrationMover, type LiveMigrationMoverOptions } from './migration-mover.js';
export { VcpuPinMover, type VcpuPinMoverOptions } from './pin-mover.js';
export type { LibvirtOptions } from './virsh.js';
export { collectDomain, type CollectDomainOptions, libvirtDomains } from './source.js';
