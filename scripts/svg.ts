import { visibleWidth } from "@earendil-works/pi-tui";

const [CELL, LINE, MARGIN] = [8.4, 19, 14];
const PALETTES = { dark: { ink: "#d4d4d4", paper: "#18181e" }, light: { ink: "#1f2328", paper: "#ffffff" } };

/** Draws what `tmux capture-pane -e` printed, for a program that uses 24-bit colour. */
export function toSvg(capture, columns, theme = "dark") {
  const { ink, paper } = PALETTES[theme];
  const lines = capture.trimEnd().split("\n");
  const shapes = [];
  let style = {};
  for (const [row, line] of lines.entries()) {
    let column = 0;
    // biome-ignore-start lint/suspicious/noControlCharactersInRegex: these are the terminal's own sequences
    for (const [, codes, text] of line.replace(/\x1b\][^\x1b]*\x1b\\/g, "").matchAll(/\x1b\[([\d;:]*)m|([^\x1b]+)/g)) {
      // biome-ignore-end lint/suspicious/noControlCharactersInRegex: as above
      if (text === undefined) {
        style = restyle(style, codes.split(";").map(Number));
        continue;
      }
      const [fill, back] = style.inverse ? [paper, ink] : [style.color ?? ink, style.back];
      const [x, y] = [(at = 0) => (MARGIN + (column + at) * CELL).toFixed(1), MARGIN + row * LINE];
      if (back)
        shapes.push(
          `<rect x="${x()}" y="${y}" width="${(visibleWidth(text) * CELL).toFixed(1)}" height="${LINE}" fill="${back}"/>`,
        );
      for (const { 0: word, index } of text.matchAll(/\S+/g)) {
        const escaped = word.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
        const bold = style.bold ? ' font-weight="bold"' : "";
        shapes.push(
          `<text x="${x(visibleWidth(text.slice(0, index)))}" y="${y + 14}" fill="${fill}"${bold}>${escaped}</text>`,
        );
      }
      column += visibleWidth(text);
    }
  }
  const size = `width="${Math.ceil(columns * CELL + MARGIN * 2)}" height="${lines.length * LINE + MARGIN * 2}"`;
  const font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"';
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font}>\n<rect ${size} rx="8" fill="${paper}"/>\n${shapes.join("\n")}\n</svg>\n`;
}

function restyle(style, [code, ...rest]) {
  if (code === undefined) return style;
  if (code === 38 || code === 48) {
    const color = rest[0] === 2 ? `rgb(${rest.slice(1, 4)})` : undefined;
    return restyle({ ...style, [code === 38 ? "color" : "back"]: color }, rest.slice(rest[0] === 2 ? 4 : 2));
  }
  const changes = {
    1: { bold: true },
    7: { inverse: true },
    22: { bold: false },
    27: { inverse: false },
    39: { color: undefined },
    49: { back: undefined },
  };
  return restyle(code === 0 ? {} : { ...style, ...changes[code] }, rest);
}
