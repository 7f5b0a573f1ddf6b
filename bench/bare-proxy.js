// The floor for anything built on node:http: it buffers each request and reply, and looks at neither.
import { Agent, createServer, request } from 'node:http';

const [port, upstreamPort] = process.argv.slice(2).map(Number);
const agent = new Agent({ keepAlive: true });

function whole(stream, then) {
  const chunks = [];
  stream.on('data', (chunk) => chunks.push(chunk)).on('end', () => then(Buffer.concat(chunks)));
}

createServer({ keepAliveTimeout: 0 }, (incoming, response) =>
  whole(incoming, (body) => {
    const { url: path, method, headers } = incoming;
    const onReply = (reply) => whole(reply, (bytes) => response.writeHead(reply.statusCode, reply.headers).end(bytes));
    request({ agent, host: '127.0.0.1', port: upstreamPort, path, method, headers }, onReply).end(body);
  }),
).listen(port, '127.0.0.1');
