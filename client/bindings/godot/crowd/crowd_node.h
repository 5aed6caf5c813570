/* JostleCrowd as a node: its properties, signals and warnings, and its place in the scene tree. */
#pragma once
#include "client/bindings/godot/gdextension/class_registry.h"

extern const struct class_info crowd_class;
