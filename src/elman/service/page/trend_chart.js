// A line chart of one label's share over an ordered variable, with its interval as a band.

import { createSvgElement } from "./elements.js";
import { formatInterval, formatPercent } from "./formatting.js";

const MARGIN = { top: 26, right: 24, bottom: 48, left: 58 };
const CHARACTER_WIDTH = 8; // an upper bound for the axis font, in pixels
const VALUE_LABEL_WIDTH = 46;

/**
 * Return each value's position on an axis (NaN if it is blank), or null unless the others are
 * at least three numbers or ISO dates.
 */
export function parsePositions(values) {
  const filled = values.filter(Boolean);
  const isDate = filled.every((value) => /^\d{4}-\d\d(-\d\d)?$/.test(value));
  const parse = isDate ? Date.parse : Number;
  const positions = new Set(filled.map(parse));
  if (positions.size < 3 || ![...positions].every(Number.isFinite)) return null;
  return values.map((value) => (value ? parse(value) : NaN));
}

/** Return round ticks from 0 to at least `maximum`. */
function computeTicks(maximum) {
  const magnitude = 10 ** Math.floor(Math.log10(maximum / 5));
  const step = magnitude * [1, 2, 5, 10].find((factor) => maximum / (factor * magnitude) <= 6);
  return Array.from({ length: Math.ceil(maximum / step) + 1 }, (_, index) => index * step);
}

/** Return the `points` that are at least `spacing` pixels from every earlier one returned. */
function selectSpaced(points, spacing) {
  const selected = [];
  for (const point of points) {
    if (selected.every(({ x }) => Math.abs(point.x - x) >= spacing)) selected.push(point);
  }
  return selected;
}

export function createTrendChart(unsortedPoints, { width, xLabel, yLabel, onSelect }) {
  const height = width < 500 ? 260 : 330;
  const [left, right, top, bottom] = [
    MARGIN.left,
    width - MARGIN.right,
    MARGIN.top,
    height - MARGIN.bottom,
  ];
  const ticks = computeTicks(Math.max(0.001, ...unsortedPoints.map((point) => point.high)));
  const sorted = unsortedPoints.toSorted((a, b) => a.position - b.position);
  const [first, last] = [sorted[0].position, sorted.at(-1).position];
  const scaleX = (position) =>
    left + 20 + ((position - first) / (last - first)) * (right - left - 24);
  const scaleY = (share) => bottom - (share / ticks.at(-1)) * (bottom - top);
  const points = sorted.map((point) => ({
    ...point,
    x: scaleX(point.position),
    y: scaleY(point.share),
  }));
  const traceLine = (key) => points.map((point) => `${point.x},${scaleY(point[key])}`);
  const createText = (text, x, y, className, attributes) =>
    createSvgElement("text", { x, y, class: className, ...attributes }, text);

  const yAxis = ticks.flatMap((tick) => [
    createSvgElement("line", {
      x1: left,
      x2: right + 16,
      y1: scaleY(tick),
      y2: scaleY(tick),
      class: tick ? "grid" : "axis",
    }),
    createText(`${Number((100 * tick).toPrecision(6))}%`, left - 8, scaleY(tick) + 4, "y-tick"),
  ]);
  const tickWidth = CHARACTER_WIDTH * Math.max(...points.map((point) => point.name.length)) + 10;
  const xAxis = selectSpaced(points.toReversed(), tickWidth).map((point) =>
    createText(point.name, point.x, bottom + 20, "x-tick"),
  );
  const labelOrder = [
    ...points.filter((point) => point.isSelected),
    points[0],
    ...points.toReversed(),
  ];
  const valueLabels = selectSpaced(labelOrder, VALUE_LABEL_WIDTH).map((point) =>
    createText(
      formatPercent(point.share, 1),
      point.x,
      point.y - 12,
      point.isSelected ? "value selected" : "value",
    ),
  );
  const referenceLines = points
    .filter((point) => point.isReference)
    .map(({ y }) =>
      createSvgElement("line", { x1: left, x2: right + 16, y1: y, y2: y, class: "reference" }),
    );
  const markers = points.map((point) =>
    createSvgElement(
      "circle",
      {
        cx: point.x,
        cy: point.y,
        r: point.isSelected ? 6 : 4,
        class: "marker",
        onclick: () => onSelect(point.name),
      },
      createSvgElement(
        "title",
        {},
        `${point.name}: ${formatPercent(point.share, 1)} (${formatInterval(point)})`,
      ),
    ),
  );
  return createSvgElement(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": `${yLabel} by ${xLabel}. The numbers follow.`,
    },
    ...yAxis,
    ...xAxis,
    createText(xLabel, (left + right) / 2, height - 6, "axis-title"),
    createText(yLabel, -(top + bottom) / 2, 12, "axis-title", { transform: "rotate(-90)" }),
    createSvgElement("polygon", {
      points: [...traceLine("high"), ...traceLine("low").reverse()].join(" "),
      class: "band",
    }),
    ...referenceLines,
    createSvgElement("polyline", { points: traceLine("share").join(" "), class: "line" }),
    ...markers,
    ...valueLabels,
  );
}
