import { once } from "node:events";
import { Agent, type IncomingMessage, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { median, repeat } from "../timing.ts";

const JSON_TYPE = { "content-type": "application/json" };

export class Http {
  private readonly agent: Agent;

  constructor(
    readonly url: string,
    readonly keepAlive: boolean,
  ) {
    this.agent = new Agent({ keepAlive });
  }

  /**
   * Returns a client with or without keep-alive, whichever is quicker for this server. Keep-alive
   * delays some servers' replies, which would make the comparison unfair.
   */
  static async quickest(url: string, path: string): Promise<Http> {
    const [kept, fresh] = [new Http(url, true), new Http(url, false)];
    const time = async (http: Http): Promise<number> =>
      median(await repeat(() => http.send(path), { count: 200, forMs: 1000 }));
    return (await time(fresh)) < (await time(kept)) ? fresh : kept;
  }

  /** POSTs the body, or GETs without one. Throws unless the answer is 200. */
  async send(path: string, body?: Buffer | object, headers: object = JSON_TYPE): Promise<Buffer> {
    const method = body ? "POST" : "GET";
    const sent = request(this.url + path, { method, headers: { ...headers }, agent: this.agent });
    sent.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
    // A server may close an idle connection just as it is used again.
    const [response] = (await once(sent, "response").catch((error) =>
      sent.reusedSocket ? [] : Promise.reject(error),
    )) as [IncomingMessage?];
    if (response === undefined) return this.send(path, body, headers);
    const answer = await buffer(response);
    if (response.statusCode === 200) return answer;
    throw new Error(`${path} answered ${response.statusCode}: ${answer.toString().slice(0, 300)}`);
  }

  async json<T>(path: string, body?: object): Promise<T> {
    return JSON.parse((await this.send(path, body)).toString());
  }
}
