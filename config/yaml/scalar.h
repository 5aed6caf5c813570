/* FORWARD */
#include "config/text/keyword.h"
#include "config/text/number.h"
#define is_word matches_keyword
