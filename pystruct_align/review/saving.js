const RETRY_MS = 1000;
const REFUSED = 409;
const UNREACHABLE = "pystruct-align review does not answer";

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

class Refusal extends Error {}

async function getJson(url) {
  const response = await fetch(url);
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

/** Sends edits one by one, in order. It says "Saved" only when the server has them all on disk. */
class Saver {
  queue = [];

  constructor(onRefusal) {
    this.onRefusal = onRefusal;
    addEventListener("beforeunload", (event) => this.queue.length && event.preventDefault());
  }

  say(text, hasFailed = false) {
    byId("saving").textContent = text;
    byId("saving").classList.toggle("failed", hasFailed);
  }

  /** An edit has a recording's `index`, and `changes`: by line, the correction `before` and `after`. */
  async add(edit) {
    if (this.queue.push(edit) > 1) return;
    this.say("Saving…");
    let refusal;
    while (this.queue.length) {
      const { status, error } = await this.send(this.queue[0]);
      if (status === REFUSED) {
        refusal = error;
        this.onRefusal(this.queue.shift());
      } else if (error) {
        this.say(`Not saved: ${error}. Trying again; keep this page open.`, true);
        await sleep(RETRY_MS);
      } else {
        this.queue.shift();
      }
    }
    this.say(refusal ? `Not saved: ${refusal}` : "Saved", Boolean(refusal));
  }

  async send({ index, changes }) {
    try {
      const headers = { "Content-Type": "application/json" };
      const body = JSON.stringify(changes);
      const response = await fetch(`recordings/${index}`, { method: "POST", headers, body });
      return { status: response.status, ...(await response.json()) };
    } catch {
      return { error: UNREACHABLE };
    }
  }
}
