// Options travel in a header, so that no name, column or file name ever appears in a URL.

const UNREACHABLE = "The server did not answer. Check that it is still running.";

/** An error response. `body` is its JSON, which may offer `choices` and `sheets`. */
class RequestError extends Error {
  constructor(body) {
    super(body.detail);
    this.body = body;
  }
}

/**
 * POST a file or a JSON value. Resolve to `{ data }` for JSON, or else to `{ blob, notes }`.
 * It uses XMLHttpRequest because `fetch` does not report upload progress.
 */
export async function post(path, body, { options = {}, signal, jobId, onUpload } = {}) {
  const isFile = body instanceof Blob;
  const entries = Object.entries(options).filter(([, value]) => (value ?? "") !== "");
  const request = new XMLHttpRequest();
  request.open("POST", path);
  request.responseType = "blob";
  request.setRequestHeader(
    "Content-Type",
    isFile ? "application/octet-stream" : "application/json",
  );
  request.setRequestHeader("Elman-Client", "page");
  if (entries.length) request.setRequestHeader("Elman-Options", new URLSearchParams(entries));
  if (jobId) request.setRequestHeader("Elman-Job", jobId);
  request.upload.onprogress = ({ loaded, total }) => onUpload?.(loaded / total);
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(isFile ? body : JSON.stringify(body));
  });

  const isJson = request.getResponseHeader("Content-Type") === "application/json";
  const data = isJson ? JSON.parse(await request.response.text()) : null;
  signal?.throwIfAborted();
  if (request.status === 200) {
    const notes = JSON.parse(request.getResponseHeader("Elman-Notes") ?? "[]");
    return isJson ? { data } : { blob: request.response, notes };
  }
  if (data?.detail) throw new RequestError(data);
  if (request.status) throw new Error(`The server answered with status ${request.status}.`);
  throw new Error(
    isFile ? `${UNREACHABLE} If the file has changed, choose it again.` : UNREACHABLE,
  );
}

/** Resolve to the job's `{ stage, fraction }`, or to `{}` if the server does not answer. */
export async function fetchProgress(jobId = "") {
  try {
    return await (await fetch("v1/progress", { headers: { "Elman-Job": jobId } })).json();
  } catch {
    return {};
  }
}
