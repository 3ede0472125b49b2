// Maps an objective's values to pixels and back. Limits are round, so that they seldom move.

const LOG_DIGITS = [[1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8], [1, 2, 3, 5, 7], [1, 2, 5], [1, 3]];

const clamp = (value, a, b) => Math.min(Math.max(value, Math.min(a, b)), Math.max(a, b));

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}

function linearTicks(values, count, whole) {
  let [low, high] = values.length ? extent(values) : [0, 1];
  if (high - low <= 1e-9 * Math.abs(high)) high = low + (Math.abs(low) || 1);
  const rough = (high - low) / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(decade * [1, 2, 5, 10].find((each) => each * decade >= rough), +whole);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, i) => +((first + i) * step).toPrecision(12));
}

function logTicks(values, count) {
  const [low, high] = values.length ? extent(values) : [1, 10];
  const [first, last] = [Math.floor(Math.log10(low)), Math.floor(Math.log10(high)) + 1];
  const decades = Math.log10(high / low);
  const stride = Math.max(1, Math.ceil(decades / count));
  const digits = LOG_DIGITS.find((each) => decades * each.length <= count + 1) ?? [1];
  const ticks = [];
  for (let power = first; power < last + stride; power += stride) {
    ticks.push(...digits.map((digit) => Number(`${digit}e${power}`)));
  }
  const start = Math.max(0, ticks.findLastIndex((tick) => tick <= low));
  return ticks.slice(start, Math.max(ticks.findIndex((tick) => tick >= high), start + 1) + 1);
}

/**
 * A scale from the pixel `from` to the pixel `to` that holds `values`, and `goals` if they are near.
 * A log scale gives zero a place of its own below the first tick, since goals such as Φ reach it.
 */
function makeScale(values, goals, { log, whole }, from, to, spacing) {
  const usable = (value) => Math.abs(value) < 1e150 && (!log || value > 1e-150);
  const warp = log ? Math.log10 : (value) => value;
  const kept = values.filter(usable);
  const [least, most] = extent(kept.map(warp));
  const near = (goal) => Math.abs(warp(goal) - clamp(warp(goal), least, most)) <= 2 * (most - least);
  kept.push(...goals.filter((goal) => usable(goal) && (!(most > least) || near(goal))));

  const count = Math.max(2, Math.abs(to - from) / spacing);
  const ticks = log ? logTicks(kept, count) : linearTicks(kept, count, whole);
  const [low, high] = [warp(ticks[0]), warp(ticks.at(-1))];
  const way = Math.sign(to - from);
  const zero = log && [...values, ...goals].some((value) => value <= 0);
  const [start, end] = [from + way * (zero ? 34 : 10), to - way * 20];
  return {
    from,
    to,
    way,
    ticks: zero ? [0, ...ticks] : ticks,
    at: (value) =>
      log && value <= 0 ? from + way * 10 : start + ((warp(value) - low) / (high - low)) * (end - start),
    valueAt(pixel) {
      if (zero && way * (pixel - from) < 20) return 0;
      const warped = low + Math.max(0, (pixel - start) / (end - start)) * (high - low);
      const value = log ? 10 ** warped : warped;
      if (whole) return Math.round(value);
      const fine = 10 ** Math.floor(Math.log10(log ? value / 10 : (high - low) / 100));
      return +(Math.round(value / fine) * fine).toPrecision(12);
    },
  };
}
