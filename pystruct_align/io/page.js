function element(tag, text = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  made.dir = "auto";
  return made;
}

const ROWS_IN_GROUP = 50;

/** There may be thousands of rows, so only changed ones are rebuilt, and only groups in view are laid out. */
class List {
  rows = [];
  shown = [];

  constructor(list, fill, onClick) {
    this.list = list;
    this.fill = fill;
    list.addEventListener("click", (event) => {
      const position = this.rows.indexOf(event.target.closest("li"));
      if (position >= 0) onClick(position);
    });
  }

  show(items) {
    if (items.length !== this.rows.length) this.resize(items.length);
    this.shown = items.map((item, position) => {
      const content = JSON.stringify(item);
      if (content !== this.shown[position]) this.fill(this.rows[position], item);
      return content;
    });
  }

  resize(length) {
    const make = (tag, role) => Object.assign(document.createElement(tag), { role });
    this.list.replaceChildren();
    this.shown = [];
    this.rows = Array.from({ length }, (_, position) => {
      if (position % ROWS_IN_GROUP === 0) this.list.append(make("ol", "presentation"));
      return this.list.lastChild.appendChild(make("li", "option"));
    });
  }

  select(position) {
    const row = this.rows[position];
    if (row === this.selected) return;
    this.selected?.removeAttribute("aria-selected");
    this.selected = row;
    row?.setAttribute("aria-selected", "true");
    row?.scrollIntoView({ block: "nearest" });
  }
}

function fillEntry(row, { name, doubtful, warnings }) {
  row.className = doubtful ? "doubtful" : "";
  row.replaceChildren(
    element("span", name),
    element("small", doubtful ? `${doubtful} doubtful` : ""),
    ...warnings.map((warning) => element("p", `⚠ ${warning}`)),
  );
}

function fillLine(row, { text, times, set, confidence, doubtful }) {
  const time = element("time");
  const [start, end] = (times ?? ["missing"]).map((shown, side) => element(set[side] ? "b" : "i", shown));
  time.append(...(end ? [start, " – ", end] : [start]));
  const chance = confidence === null ? "" : `${Math.round(100 * confidence)}%`;
  const verdict = set.every(Boolean) ? "✓ set" : `${doubtful ? "doubtful " : ""}${chance}`;
  row.classList.toggle("doubtful", doubtful);
  row.classList.toggle("missing", !times);
  row.style.setProperty("--colour", colourOf(text));
  row.replaceChildren(time, element("span", text), element("small", verdict));
}

const KEY_NAMES = { " ": "Space", ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };
const SAME_KEYS = { "=": "+", backspace: "delete", "ctrl+y": "ctrl+shift+z" };

/** Such as "ctrl+shift+z". A sign may need Shift anyway, so there it does not count. */
function chordOf(event) {
  const control = event.ctrlKey || event.metaKey ? "ctrl+" : "";
  const shift = event.shiftKey && /^[a-z]/i.test(event.key) ? "shift+" : "";
  const chord = `${control}${shift}${event.key.toLowerCase()}`;
  return SAME_KEYS[chord] ?? chord;
}

/** Shows recordings and plays their lines. A subclass that has a method `grab` lets ends be dragged. */
class Viewer {
  selected = 0;

  constructor() {
    this.player = new Player(document.querySelector("video"), () => this.followPlayer());
    this.timeline = new Timeline(byId("timeline"), this);
    this.entryList = new List(byId("recordings"), fillEntry, (position) => this.open(this.order[position]));
    this.lineList = new List(byId("lines"), fillLine, (line) => {
      this.select(line);
      this.playLine();
    });
    this.bindKeys(this.commands());
  }

  /** Each is a label, and what its keys do. */
  commands() {
    const { player } = this;
    const step = (frames) => () => this.stop(this.snap(player.time + frames * this.recording.frame));
    const toEnd = (side) => () => this.line?.span && this.stop(this.line.span[side]);
    const toLine = (offset) => () => this.goTo(this.selected + offset);
    return [
      ["Play", { " ": () => (player.playing ? this.stop(this.snap(player.time)) : player.play()) }],
      ["Play line", { P: () => this.playLine() }],
      ["Line", { ArrowUp: toLine(-1), ArrowDown: toLine(1) }],
      ["Its ends", { Home: toEnd(0), End: toEnd(1) }],
      ["Frame", { ArrowLeft: step(-1), ArrowRight: step(1) }],
      ["Ten", { "Shift+ArrowLeft": step(-10), "Shift+ArrowRight": step(10) }],
      ["Zoom", { "+": () => this.zoom(0.5), "-": () => this.zoom(2) }],
      ["Recording", { PageUp: () => this.openNeighbour(-1), PageDown: () => this.openNeighbour(1) }],
    ];
  }

  bindKeys(commands) {
    const buttons = new Map();
    for (const [label, actions] of commands) {
      const group = byId("keys").appendChild(element("span", label));
      for (const [chord, action] of Object.entries(actions)) {
        const name = chord.replace(/Arrow\w+| /, (key) => KEY_NAMES[key]);
        const button = group.appendChild(element("button", name));
        button.ariaLabel = `${label}: ${name}`;
        button.onclick = () => this.recording && !this.timeline.drag && action();
        button.onmousedown = (event) => event.preventDefault(); // with the focus, it would take Space
        buttons.set(chord.toLowerCase(), button);
      }
    }
    byId("filter").onclick = (event) => event.detail && event.target.blur();
    addEventListener("keydown", (event) => {
      const isForControl = event.target.matches("button, input") && [" ", "Enter"].includes(event.key);
      const button = buttons.get(chordOf(event));
      if (!button || isForControl || event.altKey) return;
      event.preventDefault();
      button.click();
    });
  }

  get line() {
    return this.recording.lines[this.selected];
  }

  async start(entries) {
    this.showEntries(entries);
    if (entries.length) await this.open(this.order[0]);
  }

  /** A line with a confidence of 1 was given its times. */
  async load(index) {
    const { recording } = this.entries[index];
    const lengths = recording.lines.filter(({ span }) => span).map(({ span }) => span[1] - span[0]);
    recording.lines.forEach((line) => (line.set = Array(2).fill(line.confidence === 1)));
    return { ...recording, frame: clamp(Math.min(...lengths) / 30, 0.001, 0.1) };
  }

  showEntries(entries) {
    const merit = ({ warnings, confidence }) => confidence - (warnings.length ? 1 : 0);
    this.entries = entries;
    this.order = [...entries.keys()].sort((one, other) => merit(entries[one]) - merit(entries[other]));
    const sorted = this.order.map((index) => entries[index]);
    this.entryList.show(sorted.map(({ name, doubtful, warnings }) => ({ name, doubtful, warnings })));
    this.entryList.select(this.order.indexOf(this.index));
  }

  async open(index, line = 0) {
    this.wanted = index;
    if (index !== this.index) {
      const recording = await this.load(index);
      if (this.wanted !== index) return;
      this.index = index;
      this.recording = recording;
      this.digits = Math.max(digitsFor(recording.frame), 1);
      byId("name").textContent = this.entries[index].name;
      this.entryList.select(this.order.indexOf(index));
      this.timeline.load(recording);
      this.player.load(recording);
      this.showLines();
    }
    this.goTo(line);
  }

  openNeighbour(offset) {
    this.open(this.order[clamp(this.order.indexOf(this.index) + offset, 0, this.order.length - 1)]);
  }

  showLines() {
    const rows = this.recording.lines.map(({ text, span, set, confidence, doubtful }) => {
      const times = span?.map((time) => clock(time, this.digits));
      return { text, times, set, confidence, doubtful };
    });
    this.lineList.show(rows);
    this.followPlayer();
  }

  select(line) {
    this.selected = clamp(line, 0, this.recording.lines.length - 1);
    this.lineList.select(this.selected);
    this.timeline.invalidate();
  }

  goTo(line) {
    this.select(line);
    if (!this.line?.span) return;
    this.timeline.view.reveal(...this.line.span);
    this.stop(this.line.span[0]);
  }

  playLine() {
    if (!this.line?.span) return;
    this.timeline.view.reveal(...this.line.span);
    this.player.play(...this.line.span);
  }

  stop(time) {
    this.player.pause();
    this.player.seek(time);
  }

  zoom(factor) {
    this.timeline.view.zoom(factor, this.player.time);
    this.timeline.invalidate();
  }

  /** The nearest frame's start. */
  snap(time) {
    const { start, frame } = this.recording;
    return start + Math.round((time - start) / frame) * frame;
  }

  lineAt(time) {
    const late = time + 1e-5; // stored times are rounded
    return this.recording.lines.findIndex(({ span }) => span && span[0] <= late && late < span[1]);
  }

  followPlayer() {
    const { time, video, hasMedia } = this.player;
    const { view, drag } = this.timeline;
    if (!drag && (time < view.start || time > view.end)) view.show(time - view.length / 10, view.length);
    const isLoading = hasMedia && !video.readyState;
    if (!isLoading) document.querySelector("main").classList.toggle("sightless", !video.videoWidth);
    byId("clock").textContent = clock(time, this.digits);
    byId("caption").textContent = this.recording.lines[this.lineAt(time)]?.text ?? "";
    this.timeline.invalidate();
  }
}
