// Loaded into every Node program inside a run, since Node ignores HTTPS_PROXY. It sends connections to
// model hosts to the meter's socket. TLS is layered on top as usual, so any agent or dispatcher is covered.
import { Socket } from 'node:net';

type Options = { host?: string; port?: number | string; path?: string };

const { socket, hosts = [] }: { socket?: string; hosts?: string[] } = JSON.parse(process.env.BUDGET_METER || '{}');

function isModelHost({ host, port, path }: Options): boolean {
  const address = `${(host || 'localhost').toLowerCase().replace(/\.$/, '')}:${port}`;
  return !path && hosts.some((each) => (each.startsWith('*') ? address.endsWith(each.slice(1)) : address === each));
}

const { connect } = Socket.prototype;

Socket.prototype.connect = function (this: Socket, ...args: unknown[]): Socket {
  // net.connect hands over its arguments as one marked array.
  const list = Array.isArray(args[0]) ? args[0] : args;
  if (typeof list[0] === 'object' && list[0] && isModelHost(list[0])) list[0] = { ...list[0], path: socket };
  return Reflect.apply(connect, this, args);
};
