/* The versions that are not the protocol's. */
#pragma once

#define RELEASE_VERSION "0.2.0"

/* Raised whenever any input would give other result bits. */
enum { SIMULATION_VERSION = 10 };
