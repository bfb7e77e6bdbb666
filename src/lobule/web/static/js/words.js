// Numbers and codes as a reader sees them.

export const figure = (number) =>
  number == null ? "–" : number.toLocaleString("en", number >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

/** Never 0% or 100%, which no model can claim. */
export const percent = (p) => (p < 0.001 ? "< 0.1%" : p > 0.999 ? "> 99.9%" : `${(p * 100).toFixed(1)}%`);

/** Rounded down, so that a score below the line never reads as on it. */
export const score = (value) => (Math.floor(value * 100 + 1e-9) / 100).toFixed(2);

export const length = (microns) => (microns >= 1000 ? `${figure(microns / 1000)} mm` : `${figure(microns)} µm`);

export function size(bytes) {
  const step = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${figure(bytes / 1024 ** step)} ${["bytes", "kB", "MB", "GB"][step]}`;
}

const WITH_ZONE = { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
export const when = (time) => new Date(time).toLocaleString(undefined, WITH_ZONE);
const PREFIXED = /^(c|y?p)[A-Z]/; // such as pT2, whose small letter has a meaning
export const sentence = (text) => (PREFIXED.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));
export const named = (code) => sentence(code.replaceAll("_", " "));
const LIKELY = { likely_negative: "Indeterminate, likely benign", likely_positive: "Indeterminate, likely malignant" };
export const called = (call) => LIKELY[call.reason_code] ?? named(call.decision);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const TONES = {
  malignant: "alert", suspicious: "alert",
  benign: "clear", not_suspicious: "clear",
  indeterminate: "unsure", disagree: "unsure", cannot_assess: "unsure",
};
export const tone = (code) => TONES[code] ?? "plain";
