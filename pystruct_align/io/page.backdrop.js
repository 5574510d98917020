// What lies behind the timeline. Each kind draws what it has, and calls onChange when it has more.

const KEPT_THUMBNAILS = 400;
const THUMBNAIL_HEIGHT = 160;

/** Pictures of a video, which a second player fetches one by one. */
class Thumbnails {
  pictures = new Map();
  video = document.createElement("video");

  constructor(recording, onChange) {
    this.recording = recording;
    this.video.muted = true;
    this.video.onloadeddata = onChange;
    this.video.onseeked = () => {
      this.keep();
      onChange();
    };
    this.video.src = recording.media;
  }

  close() {
    this.video.removeAttribute("src");
    this.video.load();
  }

  keep() {
    const width = Math.ceil((THUMBNAIL_HEIGHT * this.video.videoWidth) / this.video.videoHeight);
    const picture = new OffscreenCanvas(width, THUMBNAIL_HEIGHT);
    picture.getContext("2d").drawImage(this.video, 0, 0, width, THUMBNAIL_HEIGHT);
    this.pictures.set(this.wanted, picture);
    if (this.pictures.size > KEPT_THUMBNAILS) this.pictures.delete(this.pictures.keys().next().value);
    this.wanted = undefined;
  }

  draw(context, view, top, height) {
    if (!this.video.videoWidth) return;
    const width = (height * this.video.videoWidth) / this.video.videoHeight;
    const seconds = (width * view.length) / view.width;
    const { start, duration } = this.recording;
    for (let tile = Math.floor((view.start - start) / seconds); start + tile * seconds < view.end; tile++) {
      const middle = Math.min((tile + 0.5) * seconds, duration).toFixed(3);
      const picture = this.pictures.get(middle);
      if (picture) {
        context.drawImage(picture, view.x(start + tile * seconds), top, width - 1, height);
      } else if (this.wanted === undefined) {
        this.wanted = middle;
        this.video.currentTime = Number(middle);
      }
    }
  }
}

const INK = [40, 90, 160];

/** A spectrogram or traces, which the server draws for the stretch in view. */
class Ink {
  constructor(recording, onChange) {
    this.url = recording.backdrop;
    this.onChange = onChange;
  }

  close() {}

  async fetch(view, query) {
    this.isFetching = true;
    const { start, end, width } = view;
    try {
      const { ink, names } = await (await fetch(`${this.url}?${query}`)).json();
      const bytes = atob(ink);
      const image = new ImageData(width, bytes.length / width);
      for (let at = 0; at < bytes.length; at++) {
        image.data.set(INK, 4 * at);
        image.data[4 * at + 3] = bytes.charCodeAt(at);
      }
      this.drawn = { start, end, names, picture: await createImageBitmap(image) };
    } catch {
      // The timeline works without it.
    }
    this.query = query;
    this.isFetching = false;
    this.onChange();
  }

  draw(context, view, top, height) {
    const query = `start=${view.start}&end=${view.end}&width=${view.width}`;
    if (query !== this.query && !this.isFetching) this.fetch(view, query);
    if (!this.drawn) return;
    const { start, end, names, picture } = this.drawn;
    context.fillStyle = "#fff";
    context.fillRect(0, top, view.width, height);
    context.drawImage(picture, view.x(start), top, view.x(end) - view.x(start), height);
    names.forEach((name, row) => {
      const y = top + (row * height) / names.length;
      context.fillStyle = "#fffd";
      context.fillRect(0, y, context.measureText(name).width + 8, 15);
      context.fillStyle = "#333";
      context.fillText(name, 4, y + 8);
    });
  }
}
