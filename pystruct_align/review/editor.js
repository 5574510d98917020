const POLL_MS = 150;

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const rounded = (time) => Number(time.toFixed(6));

/** The viewer, with corrections. They show at once, and the server's answers then catch up. */
class Editor extends Viewer {
  saver = new Saver((edit) => this.forget(edit));
  done = [];
  undone = [];
  nEdits = 0;
  seen = {};
  holdsLine = true; // against refits, until the user asks for a new guess

  commands() {
    return [
      ["Next", { N: () => this.next() }],
      ["Set start", { I: () => this.setAtPlayhead(0) }],
      ["Set end", { O: () => this.setAtPlayhead(1) }],
      ["Set boundary", { B: () => this.setBoundary() }],
      ["Confirm", { Enter: () => this.confirmLine() }],
      ["Confirm all", { "Shift+Enter": () => this.confirm([...this.recording.lines.keys()]) }],
      ["Doesn't happen", { X: () => this.correctLine(this.line.known.missing ? {} : { missing: true }) }],
      ["Guess again", { Delete: () => this.correctLine({}) }],
      ["Undo", { "Ctrl+Z": () => this.revert(this.done, this.undone) }],
      ["Redo", { "Ctrl+Shift+Z": () => this.revert(this.undone, this.done) }],
      ...super.commands(),
    ];
  }

  async run() {
    for (;;) {
      try {
        await this.poll();
      } catch (error) {
        byId("progress").textContent = "";
        byId("warnings").textContent = error instanceof Refusal ? error.message : `${UNREACHABLE}.`;
      }
      await sleep(POLL_MS);
    }
  }

  async poll() {
    const status = await getJson("status");
    if (this.timeline.drag) return;
    if (status.fits !== this.seen.fits) {
      this.overview = await getJson("overview");
      this.visited = new Set();
      this.showEntries(this.overview.entries);
    }
    if (!this.recording) await this.open(this.order[0]);
    const isBehind = status.fits !== this.seen.fits || status.saves !== this.seen.saves;
    this.seen.fits = status.fits;
    if (isBehind) this.seen.saves = (await this.refresh()) ? status.saves : undefined;

    const doubtful = this.entries.reduce((sum, entry) => sum + entry.doubtful, 0);
    const moved = status.fits ? `${counted(status.moved, "line")} moved, ` : "";
    const progress = status.busy ? "Refitting…" : `${moved}${doubtful.toLocaleString("en")} still doubtful`;
    const warnings = [...status.problems, ...this.overview.warnings].join("\n");
    // Screen readers repeat whatever is set anew.
    if (byId("progress").textContent !== progress) byId("progress").textContent = progress;
    if (byId("warnings").textContent !== warnings) byId("warnings").textContent = warnings;
  }

  async load(index) {
    const unsaved = this.saver.queue.filter((edit) => edit.index === index);
    const recording = await getJson(`recordings/${index}`);
    for (const line of recording.lines) {
      line.guess = line.span;
      line.latestGuess = line.span;
      line.wasDoubtful = line.doubtful;
    }
    unsaved.forEach(({ changes }) => this.apply(recording, changes));
    arrange(recording);
    return recording;
  }

  /** Take the server's lines, unless the user has gone on meanwhile. The selected one keeps its place. */
  async refresh() {
    const { index, nEdits } = this;
    const { lines } = await this.load(index);
    if (index !== this.index || nEdits !== this.nEdits || this.timeline.drag) return false;
    if (this.holdsLine && this.line.guess) lines[this.selected].guess = this.line.guess;
    this.recording.lines = lines;
    this.rearrange();
    return true;
  }

  rearrange() {
    arrange(this.recording, this.line);
    this.showLines();
  }

  select(line) {
    const left = this.line;
    super.select(line);
    if (!left || left === this.line) return;
    left.guess = left.latestGuess;
    this.holdsLine = true;
    this.rearrange();
  }

  /** Go to the line that the aligner suggests or, for want of one, to the least confident. */
  async next() {
    const isOpen = (index, line) => {
      const isSettled = index === this.index && this.recording.lines[line].set.every(Boolean);
      return !isSettled && !this.visited.has(`${index} ${line}`);
    };
    const go = (index, line) => {
      this.visited.add(`${index} ${line}`);
      return this.open(index, line);
    };
    const suggested = this.overview.suggestions.find(([index, line]) => isOpen(index, line));
    if (suggested) return go(...suggested);
    for (const index of this.order.filter((index) => this.entries[index].confidence < 1)) {
      const { lines } = await this.load(index);
      const open = [...lines.keys()].filter((line) => isOpen(index, line) && !lines[line].set.every(Boolean));
      open.sort((one, other) => lines[one].confidence - lines[other].confidence);
      if (open.length) return go(index, open[0]);
    }
    this.visited.clear();
  }

  apply(recording, changes) {
    for (const [index, { after }] of Object.entries(changes)) {
      const line = recording.lines[index];
      const given = SIDES.filter((side) => side in line.known && !(side in line.correction));
      const kept = after.missing ? [] : given.map((side) => [side, line.known[side]]);
      line.known = { ...Object.fromEntries(kept), ...after };
      line.correction = after;
    }
  }

  /** Begin an edit, which may take several steps and is saved, and undone, as one. */
  begin() {
    const edit = { index: this.index, changes: {} };
    const correct = (line, after) => {
      const before = edit.changes[line]?.before ?? this.recording.lines[line].correction;
      edit.changes[line] = { before, after };
      this.apply(this.recording, { [line]: { after } });
    };
    const finish = () => {
      const differs = ({ before, after }) => [...SIDES, "missing"].some((key) => before[key] !== after[key]);
      if (!Object.values(edit.changes).some(differs)) return;
      this.undone = [];
      this.save(edit, this.done);
    };
    return { correct, finish };
  }

  save(edit, history) {
    this.nEdits++;
    history.push(edit);
    this.saver.add(edit);
    this.rearrange();
  }

  /** After a refusal, show the recording as it is on disk. */
  forget(edit) {
    this.done = this.done.filter((other) => other !== edit);
    this.undone = this.undone.filter((other) => other !== edit);
    this.nEdits++;
    this.seen.saves = undefined;
  }

  async revert(from, to) {
    const edit = from.pop();
    if (!edit) return;
    const entries = Object.entries(edit.changes);
    const swapped = entries.map(([line, { before, after }]) => [line, { before: after, after: before }]);
    const changes = Object.fromEntries(swapped);
    if (edit.index === this.index) this.apply(this.recording, changes);
    this.save({ index: edit.index, changes }, to);
    await this.open(edit.index, Number(entries[0][0]));
    this.holdsLine = false;
  }

  /** Set an end as near to a time as the order allows, and return where that is. */
  setEnd(edit, line, side, time) {
    const { missing, ...correction } = this.recording.lines[line].correction;
    const [earliest, latest] = [-1, 1].map((direction) => reach(this.recording, line, side, direction));
    const allowed = rounded(clamp(time, earliest, latest));
    edit.correct(line, { ...correction, [SIDES[side]]: allowed });
    return allowed;
  }

  /** Take hold of an end. Pushed into a line that shares the boundary, it takes that line's end along. */
  grab(line, side, edit = this.begin()) {
    this.holdsLine = true;
    const neighbour = touching(this.recording.lines, line, side);
    const boundary = this.recording.lines[line].span?.[side];
    const move = (time) => {
      const wanted = this.snap(time);
      const pushed = side ? Math.max(wanted, boundary) : Math.min(wanted, boundary);
      // First back to the boundary, so that this end does not hold the neighbour up.
      if (neighbour !== undefined) {
        this.setEnd(edit, line, side, boundary);
        this.setEnd(edit, neighbour, 1 - side, pushed);
      }
      const reached = this.setEnd(edit, line, side, wanted);
      if (!this.player.playing) this.player.seek(reached);
      arrange(this.recording, this.line);
    };
    return { move, drop: edit.finish };
  }

  /** Playing goes on, so that lines can be timed as they come. */
  setAtPlayhead(side) {
    const { move, drop } = this.grab(this.selected, side);
    move(this.player.time);
    drop();
  }

  setBoundary() {
    const edit = this.begin();
    this.grab(this.selected, 1, edit).move(this.player.time);
    const next = this.recording.lines.findIndex((line, index) => index > this.selected && !line.known.missing);
    if (next >= 0) {
      this.setEnd(edit, next, 0, this.line.span[1]);
      this.select(next);
    }
    edit.finish();
  }

  correctLine(correction) {
    const edit = this.begin();
    edit.correct(this.selected, correction);
    this.holdsLine = false;
    edit.finish();
  }

  /** Say that lines are right as they are shown. */
  confirm(indices) {
    const edit = this.begin();
    for (const index of indices) {
      const { span, set } = this.recording.lines[index];
      if (set.every(Boolean)) continue;
      edit.correct(index, span ? { start: rounded(span[0]), end: rounded(span[1]) } : { missing: true });
    }
    edit.finish();
  }

  confirmLine() {
    this.confirm([this.selected]);
    this.goTo(this.selected + 1);
  }
}

const editor = new Editor();
editor.run();
