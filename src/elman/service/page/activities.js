// Progress and errors. Both stay inside the viewport, wherever the page is scrolled.

import { createButton, createElement, getElement } from "./elements.js";
import { fetchProgress, post } from "./requests.js";

const POLL_MILLISECONDS = 400;
export const COMPILING_TEXT = "Preparing the model; the first start takes up to a minute";
const STAGE_TEXTS = { compiling: COMPILING_TEXT, queued: "Waiting for other jobs" };

/** `post` a file while showing its progress and a button that aborts `controller`. */
export async function postWithProgress(title, path, file, { options, controller }) {
  const jobId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const startTime = performance.now();
  const progress = createElement("progress", { "aria-label": title });
  const detail = createElement("span", { class: "hint" });
  const activity = createElement(
    "div",
    { class: "activity" },
    createElement("strong", { role: "status" }, title),
    createButton("Cancel", () => controller.abort("cancelled")),
    progress,
    detail,
  );
  let uploadedFraction = 0;

  async function updateProgress() {
    const { stage, fraction } = await fetchProgress(jobId);
    const isUploading = !stage && uploadedFraction < 1;
    const value = isUploading ? uploadedFraction : fraction;
    const isDeterminate = value > 0 && value < 1;
    if (isDeterminate) progress.value = value;
    else progress.removeAttribute("value");
    detail.textContent = [
      isUploading ? "Uploading" : STAGE_TEXTS[stage],
      isDeterminate && `${Math.floor(100 * value)}%`,
      `${Math.round((performance.now() - startTime) / 1000)} s`,
    ]
      .filter(Boolean)
      .join(" · ");
    if (activity.isConnected) setTimeout(updateProgress, POLL_MILLISECONDS);
  }

  getElement("activities").append(activity);
  const timer = setTimeout(updateProgress, POLL_MILLISECONDS);
  try {
    const onUpload = (fraction) => (uploadedFraction = fraction);
    return await post(path, file, { options, signal: controller.signal, jobId, onUpload });
  } finally {
    clearTimeout(timer);
    activity.remove();
  }
}

/** Show `message` until it is dismissed, `retry` is clicked or `clearErrors` is called. */
export function showError(message, retry) {
  const error = createElement("div", { class: "error" }, createElement("p", {}, message));
  if (retry) error.append(createButton("Try again", () => (error.remove(), retry())));
  error.append(createButton("×", () => error.remove(), { "aria-label": "Dismiss" }));
  getElement("errors").append(error);
}

export const clearErrors = () => getElement("errors").replaceChildren();
