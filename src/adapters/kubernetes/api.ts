import type { RequestOptions } from 'node:https';
import type * as Client from '@kubernetes/client-node';
import { codeOf, ForerunError } from '../../core/errors.js';
import { loadPeer } from '../../system/peer.js';
import { checkBaseUrl, Service, unfit } from '../http/client.js';

/** What is used of a `KubeConfig` of `@kubernetes/client-node`. */
export interface KubeConfigLike {
  getCurrentCluster(): { server: string } | null;
  applyToHTTPSOptions(options: RequestOptions): Promise<void>;
}

/**
 * The client finds the server and the credentials, whatever their kind. The requests are ours: its own have no
 * timeout, and its informer neither pages nor resumes after an error.
 */
export async function connectApi(
  kubeconfig: KubeConfigLike | string,
  timeoutSeconds: number,
): Promise<Service> {
  const config = typeof kubeconfig === 'string' ? await load(kubeconfig) : kubeconfig;
  if (typeof config?.applyToHTTPSOptions !== 'function')
    throw unfit('kubeconfig', 'a path, or a KubeConfig (npm install @kubernetes/client-node)');
  const address = config.getCurrentCluster()?.server;
  const server = checkBaseUrl("The server of the kubeconfig's current context", address);
  // Asked for each request, since tokens rotate.
  const transport = async (): Promise<RequestOptions> => {
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    return options;
  };
  return new Service('The Kubernetes API', server, timeoutSeconds, transport);
}

async function load(path: string): Promise<KubeConfigLike> {
  const { KubeConfig } = await loadPeer<typeof Client>('@kubernetes/client-node', 'KubernetesCluster');
  const config = new KubeConfig();
  try {
    config.loadFromFile(path);
  } catch (error) {
    // No cause: a YAML error quotes the file, credentials and all.
    const why = codeOf(error) ?? 'malformed';
    throw new ForerunError('INVALID_FILE', `The kubeconfig ${path} cannot be read (${why})`);
  }
  return config;
}
