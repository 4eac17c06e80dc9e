/** Format a proportion. An estimate is never rounded to 0% or 100%. */
export function formatPercent(value, digits = 0) {
  const resolution = 10 ** -digits;
  if (100 * value < resolution / 2) return `<${resolution}%`;
  if (100 * value >= 100 - resolution / 2) return `>${100 - resolution}%`;
  return `${(100 * value).toFixed(digits)}%`;
}

export const formatInterval = ({ low, high }) =>
  `${(100 * low).toFixed(1)}–${(100 * high).toFixed(1)}`;

/** Format a difference of proportions in percentage points, with its sign. */
export const formatPoints = (value) =>
  `${value < 0 ? "−" : "+"}${Math.abs(100 * value).toFixed(1)}`;

export const formatPValue = (value) =>
  value === null ? "" : value < 0.001 ? "<0.001" : value.toFixed(3);

export const formatNumber = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

export const formatCount = (count, noun) =>
  `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
