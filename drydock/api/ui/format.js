// Times, sizes and names as people read them.

/** The API writes UTC, mostly with a space and with no zone. */
export const instant = (text) => new Date(`${text.replace(/Z|\+00:00/, "").slice(0, 23).replace(" ", "T")}Z`);

export const secondsBetween = (from, to) => (instant(to) - instant(from)) / 1000;

const two = (number) => String(number).padStart(2, "0");

/** In the reader's own zone. */
export function localTime(text) {
  const date = instant(text);
  const day = `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
  return `${day} ${two(date.getHours())}:${two(date.getMinutes())}:${two(date.getSeconds())}`;
}

export function duration(seconds) {
  if (seconds < 10) return `${Number(seconds.toFixed(seconds < 1 ? 2 : 1))} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min${whole % 60 ? ` ${whole % 60} s` : ""}`;
  const minutes = Math.floor(whole / 60) % 60;
  return `${Math.floor(whole / 3600)} h${minutes ? ` ${minutes} min` : ""}`;
}

export const diskSize = (bytes) =>
  bytes >= 999.5e9 ? `${Number((bytes / 1e12).toFixed(2))} TB` : `${Math.round(bytes / 1e9)} GB`;

export const number = (value) => value.toLocaleString("en");

export const counted = (total, noun) => `${number(total)} ${noun}${total === 1 ? "" : "s"}`;

export const joined = (...parts) => parts.filter(Boolean).join(" ");

export const shortId = (id) => id.slice(0, 8);

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text) => capitalised(text) + (text.endsWith(".") ? "" : ".");

/** A failure may end with the console's last screen, which is too much for a list. */
export const withoutScreen = (failure) => failure && failure.replace(/\n\| [^]*/, " …");

/** A node filter in words, with each list cut short. */
export function filterText({ filter_set: filters, filter_set_type: setType }) {
  const combined = (parts, type) => parts.join(type === "intersection" ? " and " : " or ");
  const described = filters.map(({ filter_type: type, ...selectors }) => {
    const lists = Object.entries(selectors).map(([name, given]) => [name, itemsOf(given ?? [])]);
    const text = combined(lists.filter(([, items]) => items.length).map(([name, items]) => `${name}: ${firstOf(items)}`), type);
    return filters.length > 1 ? `(${text})` : text;
  });
  return combined(described, setType);
}

const itemsOf = (given) => (Array.isArray(given) ? given : Object.entries(given).map((pair) => pair.join("=")));

const firstOf = (items, most = 8) => items.slice(0, most).join(", ") + (items.length > most ? `, and ${number(items.length - most)} more` : "");

/** n2 comes before n10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;
