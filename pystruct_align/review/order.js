// Keeping the lines in order. A line has the aligner's `guess`, and what is `known` of it: any of
// `start` and `end`, or `missing`. From those it gets the `span` that is shown, and which ends are `set`.

const SIDES = ["start", "end"];

/** The guess, or a place for a line that the aligner took for missing and the user has given a time. */
function roughSpan({ known, guess }, step) {
  if (known.missing) return null;
  const start = known.start ?? guess?.[0] ?? known.end - step;
  const end = known.end ?? guess?.[1] ?? start + step;
  return Number.isNaN(start) ? null : [start, end];
}

/** Move the ends that are not fixed, as little as it takes, until all come in order. */
function makeWay(lines, isFixed, { start, duration, step }) {
  for (const direction of [1, -1]) {
    let limit = direction > 0 ? start : start + duration;
    for (const line of direction > 0 ? lines : lines.toReversed()) {
      for (const side of direction > 0 ? [0, 1] : [1, 0]) {
        const isInTheWay = direction * (limit - line.span[side]) > 1e-6;
        if (isInTheWay && !isFixed(line, side)) line.span[side] = limit;
        const isEntering = side === (direction > 0 ? 0 : 1);
        limit = line.span[side] + (isEntering ? direction * step : 0);
      }
    }
  }
}

/** Guesses make way for what is known, and then for the line that is being edited. */
function arrange(recording, edited) {
  for (const line of recording.lines) {
    line.span = roughSpan(line, recording.step);
    line.set = SIDES.map((side) => side in line.known || "missing" in line.known);
    line.doubtful = line.wasDoubtful && !line.set.every(Boolean);
  }
  const placed = recording.lines.filter((line) => line.span);
  makeWay(placed, (line, side) => line.set[side], recording);
  makeWay(placed, (line, side) => line.set[side] || line === edited, recording);
}

/** How far an end can go in a direction: to the next known time, less room for the lines between. */
function reach({ lines, start, duration, step, frame }, index, side, direction) {
  const [near, far] = direction > 0 ? SIDES : SIDES.toReversed();
  let room = 0;
  if (SIDES[side] === near) {
    if (far in lines[index].known) return lines[index].known[far] - direction * frame;
    room = step;
  }
  for (let other = index + direction; lines[other]; other += direction) {
    const { known } = lines[other];
    if (near in known) return known[near] - direction * room;
    if (!known.missing) room += step;
    if (far in known) return known[far] - direction * room;
  }
  return (direction > 0 ? start + duration : start) - direction * room;
}

/** The line whose known end touches this end, and so shares a boundary with it. */
function touching(lines, index, side) {
  const direction = side ? 1 : -1;
  let other = index + direction;
  while (lines[other]?.known.missing) other += direction;
  const gap = lines[other]?.known[SIDES[1 - side]] - lines[index].span?.[side];
  return Math.abs(gap) < 1e-6 ? other : undefined;
}
