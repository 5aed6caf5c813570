/* A game's own functions, with names that jostle uses inside. jostle must not clash with or call them. */
#include <jostle.h>
#include <jostle/store.h>

#include <cstdlib>

extern "C" {
[[gnu::used, gnu::visibility("default")]] void error_set() { std::abort(); }
[[gnu::used, gnu::visibility("default")]] void pool_create() { std::abort(); }
[[gnu::used, gnu::visibility("default")]] void level_build() { std::abort(); }
}
