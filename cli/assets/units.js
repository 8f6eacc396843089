// Figures as the reports write them: three digits, in the largest unit that suits.

/** @typedef {[name: string, size: number, least?: number][]} Units */

/**
 * @param {number} value
 * @param {Units} units in rising order, each with the least amount that it is used for
 */
function inUnits(value, units) {
  const suitable = units.filter(([, size, least = 0.9995]) => value / size >= least);
  const [name, size] = suitable.at(-1) ?? units[0];
  const amount = value / size;
  return `${amount >= 999.5 ? Math.round(amount) : Number(amount.toPrecision(3))}${name}`;
}

/** @param {number} value */
export function count(value) {
  if (Number.isInteger(value) && value < 1e5) return String(value);
  return inUnits(value, [["", 1], ["k", 1e3], ["M", 1e6], ["B", 1e9], ["T", 1e12]]);
}

/** @param {number} value */
export function bytes(value) {
  return inUnits(value, [[" MB", 1e6], [" GB", 1e9], [" TB", 1e12], [" PB", 1e15]]);
}

/** @param {number} seconds */
export function duration(seconds) {
  return inUnits(seconds, [
    [" us", 1e-6], [" ms", 1e-3], [" s", 1], [" min", 60, 2], [" h", 3600, 2], [" d", 86400, 2],
  ]);
}

/** @param {number} joules */
export function energy(joules) {
  return inUnits(joules, [[" kWh", 3.6e6], [" MWh", 3.6e9], [" GWh", 3.6e12]]);
}

/** @param {number} watts */
export function power(watts) {
  return inUnits(watts, [[" W", 1], [" kW", 1e3], [" MW", 1e6], [" GW", 1e9]]);
}

/** @param {number} usd */
export function dollars(usd) {
  return `$${inUnits(usd, [["", 1], ["k", 1e3], ["M", 1e6], ["B", 1e9]])}`;
}

/** @param {number} share */
export function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/**
 * @param {number} amount
 * @param {string} noun
 */
export function plural(amount, noun) {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
