#include "control/answer.h"

#include <unistd.h>

#include "hooks/guard.h"
#include "ledger/sites.h"
#include "ledger/tally.h"
#include "output/facts.h"
#include "output/snapshot.h"
#include "output/words.h"
#include "vm/object_tracing.h"

enum { SITES_AT_ONCE = 256 };

/* A snapshot's facts and its totals, with no walk over the blocks. */
static void add_status(struct mw_buffer *body)
{
    struct mw_totals totals = mw_tally_totals();
    struct mw_tally sum = {0};

    for (uint32_t first = MW_SITE_DROPPED, end = mw_sites_end(); first < end;
         first += SITES_AT_ONCE) {
        struct mw_tally tallies[SITES_AT_ONCE];
        uint32_t count = MW_MIN(end - first, SITES_AT_ONCE);

        mw_tally_apart(first, count, tallies);
        while (count-- > 0) {
            sum.live_bytes += tallies[count].live_bytes;
            sum.live_blocks += tallies[count].live_blocks;
        }
    }
    mw_facts_add(body, "request", getpid());
    mw_add_number(body, "live_bytes", sum.live_bytes);
    mw_add_number(body, "live_blocks", sum.live_blocks);
    mw_add_number(body, "bytes_allocated", totals.allocated);
    mw_add_number(body, "bytes_freed", totals.freed);
}

const char *mw_answer(enum mw_subject subject, struct mw_buffer *body)
{
    if (subject == MW_ASKS_STOP)
        return mw_is_recording() ? "Ruby reached no safe point in time, so tracking goes on."
                                 : NULL;
    if (!mw_is_recording())
        return "tracking has been stopped.";
    if (subject == MW_ASKS_OBJECTS_TRACED || subject == MW_ASKS_OBJECTS_UNTRACED)
        return mw_object_tracing_is_on() == (subject == MW_ASKS_OBJECTS_TRACED)
                   ? NULL
                   : "Ruby reached no safe point in time, or could not load its objspace library.";
    if (subject == MW_ASKS_RESET)
        mw_tally_reset();
    else if (subject == MW_ASKS_STATUS)
        add_status(body);
    else
        mw_snapshot_encode(body, "request", NULL);
    return body->failed ? "the process has no memory for the answer." : NULL;
}
