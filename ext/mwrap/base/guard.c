#include "base/guard.h"

MW_THREAD_LOCAL uint8_t mw_thread_state;
struct mw_tracking mw_tracking;
