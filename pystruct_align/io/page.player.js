const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Such as 1:02.50 or 1:00:03.6. */
function clock(seconds, digits) {
  const [whole, fraction] = seconds.toFixed(digits).split(".");
  const hours = Math.floor(whole / 3600);
  const minutes = Math.floor(whole / 60) % 60;
  const two = (number) => String(number).padStart(2, "0");
  const front = hours ? `${hours}:${two(minutes)}` : minutes;
  return `${front}:${two(whole % 60)}${fraction ? "." : ""}${fraction ?? ""}`;
}

/** How many decimals tell times apart that differ by so many seconds. */
function digitsFor(seconds) {
  return clamp(Math.ceil(-Math.log10(seconds) - 1e-9), 0, 6);
}

// A picture's time stamp may be rounded up, and seeking to just before it shows the picture before.
const INTO_THE_FRAME = 0.001;

/** Plays a recording on its own clock. Without media, only the playhead moves. */
class Player {
  time = 0;
  playing = false;

  constructor(video, onChange) {
    this.video = video;
    this.onChange = onChange;
    // This also fires in a hidden tab, where animation frames don't.
    video.addEventListener("timeupdate", () => this.advance());
    video.addEventListener("ended", () => this.pause());
    video.addEventListener("loadedmetadata", () => {
      byId("status").textContent = "";
      this.onChange();
    });
    video.addEventListener("error", () => {
      this.pause();
      const causes = "It has moved, a playable copy could not be made, or this browser lacks its format.";
      byId("status").textContent = `Cannot play ${video.getAttribute("src")}. ${causes}`;
    });
  }

  get hasMedia() {
    return Boolean(this.recording.media) && !this.video.error;
  }

  load(recording) {
    this.pause();
    this.recording = recording;
    this.end = recording.start + recording.duration;
    byId("status").textContent = recording.media ? "Getting ready to play…" : "";
    if (recording.media) {
      this.video.src = recording.media;
    } else {
      this.video.removeAttribute("src");
      this.video.load();
    }
    this.seek(recording.start);
  }

  seek(time) {
    this.time = clamp(time, this.recording.start, this.end);
    this.origin = performance.now() / 1000 - this.time;
    if (this.hasMedia) this.video.currentTime = this.time - this.recording.start + INTO_THE_FRAME;
    this.onChange();
  }

  play(from = this.time, until = this.end) {
    this.until = until;
    this.seek(from < this.end ? from : this.recording.start);
    this.playing = true;
    if (this.hasMedia) this.video.play().catch(() => {}); // the error event tells of a failure
    cancelAnimationFrame(this.request);
    const watch = () => {
      this.advance();
      if (this.playing) this.request = requestAnimationFrame(watch);
    };
    this.request = requestAnimationFrame(watch);
  }

  pause() {
    this.playing = false;
    this.video.pause();
  }

  advance() {
    if (!this.playing) return;
    const byClock = performance.now() / 1000 - this.origin;
    this.time = this.hasMedia ? this.recording.start + this.video.currentTime : byClock;
    if (this.time < this.until) return this.onChange();
    this.pause();
    this.seek(this.until);
  }
}
