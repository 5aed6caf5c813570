/* Helpers that build DOM elements and that format and parse numbers. No script in this page ever parses text as
 * HTML, so a name in a recording cannot become markup. */
/* exported $, element, row, setText, grouped, counted, rounded, formatTime, formatDistance, niceBelow, niceAbove,
   clamp, parseId, parseTick, quoted, showNotice */
'use strict';

const $ = id => document.getElementById(id);

function element(tag, className, ...children) {
    const created = document.createElement(tag);
    created.className = className;
    created.append(...children);
    return created;
}

const row = (...cells) =>
    element('div', 'row', ...cells.map(cell => typeof cell === 'string' ? element('span', '', cell) : cell));

/* Skips unchanged text, because assigning it would still trigger a layout. */
function setText(target, text) {
    if (target.textContent !== text) target.textContent = text;
}

/* Answers something that the user entered. It stays until it is closed or replaced, and empty text removes it. */
function showNotice(text) {
    $('notice').hidden = text === '';
    setText($('notice-text'), text);
}

const MAX_QUOTED = 40;
const quoted = text => `“${text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED)}…` : text}”`;

/* These two allow separators between digits, and return null for anything invalid. */
function parseId(text) {
    const digits = text.replace(/[\s,_]/g, '');
    return /^(\d+|0x[\da-f]+)$/i.test(digits) && BigInt(digits) < 1n << 64n ? BigInt(digits) : null;
}

function parseTick(text) {
    const digits = text.replace(/[\s,_]/g, '');
    return /^\d{1,20}$/.test(digits) ? Number(digits) : null;
}

const GROUPING = new Intl.NumberFormat('en-US');
const grouped = number => GROUPING.format(number);
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? '' : 's'}`;

function rounded(number, digits = 3) {
    const near = Number(number.toPrecision(digits));
    return Math.abs(near) >= 1000 ? grouped(near) : String(near);
}

function formatTime(seconds) {
    const hundredths = Math.round(seconds * 100);
    return `${Math.floor(hundredths / 6000)}:${(hundredths % 6000 / 100).toFixed(2).padStart(5, '0')}`;
}

function formatDistance(metres) {
    if (metres >= 1000) return `${rounded(metres / 1000)} km`;
    return metres >= 1 ? `${rounded(metres)} m` : `${rounded(metres * 100)} cm`;
}

/* A "nice" number is 1, 2 or 5 times a power of ten. */
const niceAround = number => [1, 2, 5, 10].map(digit => digit * 10 ** Math.floor(Math.log10(number)));
const niceBelow = number => niceAround(number).filter(nice => nice <= number * 1.000001).pop();
const niceAbove = number => niceAround(number).find(nice => nice >= number * 0.999999);

const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
