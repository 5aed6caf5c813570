/* Turns a picture into terminal text. A character cell is twice as tall as wide, so it holds two pixels:
 * as a half block in two colours or, without Unicode or colour, as one letter. */
#pragma once
#include <stdio.h>

#include "client/ctl/term/picture.h"
#include "client/ctl/term/screen.h"

/* The picture's height must be even. Rows of the screen count from 1. */
void paint_picture(FILE *out, const struct picture *picture, struct screen_style style, int first_row);

/* As lines of letters, with no escape codes. */
void paint_plainly(FILE *out, const struct picture *picture);
