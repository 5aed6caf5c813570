/* The words for what only a daemon can do: they follow its name, and lead to the other way out. */
#pragma once

#define NEEDS_DAEMON " needs the daemon, and this is libjostle-embedded; link libjostle, or "
