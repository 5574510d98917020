// Heights in pixels, from the top; the backdrop takes what is left.
const RULER = 22;
const LANE = 46;
const OVERVIEW = 14;
const GRIP = 7; // how near to an end a drag takes hold of it
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10800, 21600, 86400, 864000];
const SMALL_TICKS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
const DOUBT = "#f08c00";

const hues = new Map();

/** Steps of the golden angle keep the labels apart, however many there are. */
function colourOf(label, opacity = 1) {
  if (!hues.has(label)) hues.set(label, (250 + 137.5 * hues.size) % 360);
  return `oklch(0.56 0.14 ${hues.get(label)} / ${opacity})`;
}

/** The stretch of time that the timeline shows. */
class View {
  width = 1;

  constructor(recording) {
    this.recording = recording;
    this.show(recording.start, recording.duration);
  }

  show(start, length) {
    const { start: first, duration, frame } = this.recording;
    this.length = clamp(length, 10 * frame, duration);
    this.start = clamp(start, first, first + duration - this.length);
    this.end = this.start + this.length;
  }

  zoom(factor, around) {
    const share = clamp((around - this.start) / this.length, 0, 1);
    this.show(this.start, this.length * factor);
    this.show(around - share * this.length, this.length);
  }

  /** Bring a span into view, wide enough for its ends to be dragged. */
  reveal(start, end) {
    const length = end - start;
    const isTiny = length < this.length / 150;
    if (start >= this.start && end <= this.end && !isTiny) return;
    const wanted = isTiny ? 20 * length : Math.max(this.length, 1.2 * length);
    this.show((start + end - wanted) / 2, wanted);
  }

  x(time) {
    return ((time - this.start) / this.length) * this.width;
  }

  time(x) {
    return this.start + (x / this.width) * this.length;
  }
}

/** Draws the viewer's recording, and turns the pointer into seeking, selecting and dragging. */
class Timeline {
  constructor(canvas, viewer) {
    this.canvas = canvas;
    this.viewer = viewer;
    new ResizeObserver(() => this.invalidate()).observe(canvas);
    canvas.addEventListener("pointerdown", (event) => this.view && !event.button && this.press(event));
    canvas.addEventListener("pointermove", (event) => this.view && this.move(event));
    canvas.addEventListener("pointerup", () => this.release());
    canvas.addEventListener("pointercancel", () => this.release());
    canvas.addEventListener("dblclick", () => this.view && viewer.playLine());
    canvas.addEventListener("wheel", (event) => this.view && this.wheel(event), { passive: false });
  }

  load(recording) {
    this.recording = recording;
    this.view = new View(recording);
    this.backdrop?.close();
    const Backdrop = recording.backdrop ? Ink : recording.media && Thumbnails;
    this.backdrop = Backdrop ? new Backdrop(recording, () => this.invalidate()) : null;
  }

  get laneTop() {
    return this.canvas.clientHeight - OVERVIEW - LANE;
  }

  /** The end under the pointer. Where two lines meet, it is that of the line on whose side the pointer is. */
  gripAt({ offsetX: x, offsetY: y }) {
    if (!this.viewer.grab || y < this.laneTop || y > this.laneTop + LANE) return null;
    let nearest = null;
    this.recording.lines.forEach(({ span }, line) => {
      span?.forEach((time, side) => {
        const inward = side ? -0.5 : 0.5;
        const distance = Math.abs(this.view.x(time) + inward - x);
        if (distance < (nearest?.distance ?? GRIP)) nearest = { line, side, distance };
      });
    });
    return nearest;
  }

  press(event) {
    const { viewer, view } = this;
    const time = view.time(event.offsetX);
    const grip = this.gripAt(event);
    this.canvas.setPointerCapture(event.pointerId);
    if (grip) {
      viewer.select(grip.line);
      const offset = this.recording.lines[grip.line].span[grip.side] - time;
      const held = viewer.grab(grip.line, grip.side);
      this.drag = { move: (x) => held.move(view.time(x) + offset), drop: held.drop };
      return;
    }
    if (event.offsetY > this.laneTop + LANE) {
      const { start, duration } = this.recording;
      const middle = (x) => start + (x / view.width) * duration;
      this.drag = { move: (x) => view.show(middle(x) - view.length / 2, view.length) };
    } else {
      if (event.offsetY > this.laneTop && viewer.lineAt(time) >= 0) viewer.select(viewer.lineAt(time));
      viewer.player.pause();
      this.drag = { move: (x) => viewer.player.seek(viewer.snap(view.time(x))) };
    }
    this.move(event);
  }

  move(event) {
    if (this.drag) {
      this.drag.move(event.offsetX);
      this.invalidate();
    } else {
      this.canvas.style.cursor = this.gripAt(event) ? "ew-resize" : "default";
    }
  }

  release() {
    const drag = this.drag;
    this.drag = null;
    drag?.drop?.();
  }

  wheel(event) {
    const { view } = this;
    event.preventDefault();
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      view.show(view.time(event.deltaX || event.deltaY), view.length);
    } else {
      view.zoom(Math.exp(event.deltaY / 400), view.time(event.offsetX));
    }
    this.invalidate();
  }

  invalidate() {
    this.request ??= requestAnimationFrame(() => {
      this.request = undefined;
      if (this.view) this.draw();
    });
  }

  draw() {
    const { canvas, view } = this;
    view.width = canvas.clientWidth;
    canvas.width = view.width * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    this.textColour = getComputedStyle(canvas).color;
    this.backdrop?.draw(context, view, RULER, this.laneTop - RULER);
    this.drawRuler(context);
    this.recording.lines.forEach((line, index) => {
      const isInView = line.span && line.span[1] > view.start && line.span[0] < view.end;
      if (isInView) this.drawLine(context, line, index === this.viewer.selected);
    });
    this.drawOverview(context);
    const x = view.x(this.viewer.player.time);
    context.fillStyle = "#e5283c";
    context.fillRect(x - 1, 0, 2, this.laneTop + LANE);
    context.fillRect(x - 4, 0, 8, 6);
  }

  drawRuler(context) {
    const { view } = this;
    const least = (90 * view.length) / view.width;
    const tick = [...SMALL_TICKS, ...TICKS].find((seconds) => seconds >= least) ?? least;
    context.fillStyle = "#888";
    for (let count = Math.ceil(view.start / tick); count * tick < view.end; count++) {
      const x = view.x(count * tick);
      context.fillRect(x, 6, 1, RULER - 6);
      context.fillText(clock(count * tick, digitsFor(tick)), x + 4, RULER / 2);
    }
  }

  /** A guess is pale, with thin ends. What is set is solid, with thick ends. */
  drawLine(context, line, isSelected) {
    const ends = line.span.map((time) => clamp(this.view.x(time), -GRIP, this.view.width + GRIP));
    const left = ends[0];
    const width = Math.max(ends[1] - left, 1);
    const top = this.laneTop + 3;
    const height = LANE - 6;
    const isSet = line.set.every(Boolean);
    context.fillStyle = colourOf(line.text, isSet ? 1 : 0.25);
    context.fillRect(left, top, width, height);
    context.fillStyle = DOUBT;
    if (line.doubtful) context.fillRect(left, top + height - 4, width, 4);
    if (width < 4 && !isSelected) return;
    ends.forEach((x, side) => {
      const thickness = line.set[side] ? 3 : 1;
      context.fillStyle = line.set[side] ? this.textColour : colourOf(line.text);
      context.fillRect(x - side * thickness, top, thickness, height);
      context.fillStyle = colourOf(line.text, 0.8);
      context.fillRect(x - side, RULER, 1, top - RULER);
    });
    if (isSelected) {
      context.fillStyle = colourOf(line.text, 0.15);
      context.fillRect(left, RULER, width, top - RULER);
      context.strokeStyle = this.textColour;
      context.strokeRect(left, top - 1.5, width, height + 3);
    }
    if (width < 24) return;
    context.save();
    context.beginPath();
    context.rect(left, top, width - 5, height);
    context.clip();
    context.fillStyle = isSet ? "#fff" : this.textColour;
    context.fillText(line.text, Math.max(left, 0) + 7, top + height / 2);
    context.restore();
  }

  drawOverview(context) {
    const { start, duration, lines } = this.recording;
    const bar = (from, to, inset) => {
      const scale = this.view.width / duration;
      const top = this.laneTop + LANE + inset;
      context.fillRect((from - start) * scale, top, (to - from) * scale, OVERVIEW - 2 * inset);
    };
    context.fillStyle = "#8885";
    bar(this.view.start, this.view.end, 0);
    for (const { span, doubtful } of lines) {
      context.fillStyle = doubtful ? DOUBT : "#888";
      if (span) bar(...span, 5);
    }
  }
}
