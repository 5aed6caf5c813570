/* Numbers as people read them, and text on its way into the page. Nothing here or elsewhere parses text as
 * HTML. */
/* exported $, element, row, setText, grouped, counted, rounded, clock, distanceWords, niceBelow, niceAbove,
   clamp */
'use strict';

const $ = id => document.getElementById(id);

function element(tag, className, ...children) {
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
}

const row = (...cells) =>
    element('div', 'row', ...cells.map(cell => typeof cell === 'string' ? element('span', '', cell) : cell));

/* Writing the same text again would still cost a layout. */
function setText(target, text) {
    if (target.textContent !== text) target.textContent = text;
}

const GROUPING = new Intl.NumberFormat('en-US');
const grouped = number => GROUPING.format(number);
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? '' : 's'}`;

function rounded(number, digits = 3) {
    const near = Number(number.toPrecision(digits));
    return Math.abs(near) >= 1000 ? grouped(near) : String(near);
}

function clock(seconds) {
    const hundredths = Math.round(seconds * 100);
    return `${Math.floor(hundredths / 6000)}:${(hundredths % 6000 / 100).toFixed(2).padStart(5, '0')}`;
}

function distanceWords(metres) {
    if (metres >= 1000) return `${rounded(metres / 1000)} km`;
    return metres >= 1 ? `${rounded(metres)} m` : `${rounded(metres * 100)} cm`;
}

/* These give 1, 2 or 5 times a power of ten. */
const niceAround = number => [1, 2, 5, 10].map(digit => digit * 10 ** Math.floor(Math.log10(number)));
const niceBelow = number => niceAround(number).filter(nice => nice <= number * 1.000001).pop();
const niceAbove = number => niceAround(number).find(nice => nice >= number * 0.999999);

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
