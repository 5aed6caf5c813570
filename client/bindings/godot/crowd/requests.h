/* The methods of JostleCrowd that ask the solver for blasts and queries, and set the rules that they follow.
 */
#pragma once
#include "client/bindings/godot/gdextension/class_registry.h"

extern const struct method crowd_requests[];
