#include "ledger/objects.h"

#include "base/buffer.h"
#include "base/lock.h"
#include "base/memory.h"
#include "ledger/balance.h"
#include "ledger/state.h"

_Atomic uint64_t mw_objects_lost;
_Atomic uint64_t mw_object_heap_bytes;

static struct mw_lock lock;
struct mw_buffer mw_object_samples;
static size_t resident; /* the most of the buffer that was ever in use */

/* The young objects of one won toss stand for many segments of garbage, some of it long gone. */
enum certainty { OF_GROWTH, SURVIVOR, YOUNG, CERTAINTIES };

/* A fork may have stopped a native thread in a walk, but only the forking thread makes changes. */
static struct mw_object *lock_objects(void)
{
    mw_lock(&lock);
    return (struct mw_object *)mw_object_samples.bytes;
}

static size_t count(void)
{
    return mw_object_samples.length / sizeof(struct mw_object);
}

static enum certainty certainty_of(const struct mw_object *object)
{
    return !object->is_rough ? OF_GROWTH : object->has_survived ? SURVIVOR : YOUNG;
}

/* The peak would keep the highest of the young ones' errors, so they do not count towards it. */
static int64_t bytes_for_peak(const struct mw_object *object)
{
    return object->load || certainty_of(object) == YOUNG ? 0 : mw_object_bytes(object);
}

static bool charge(uint32_t site, int64_t bytes)
{
    return bytes == 0 || mw_balance_change(site, bytes);
}

void mw_object_add(struct mw_object object)
{
    lock_objects();
    if (mw_buffer_reserve(&mw_object_samples, sizeof(object)) &&
        charge(object.site, bytes_for_peak(&object)))
        mw_buffer_add(&mw_object_samples, &object, sizeof(object));
    else
        mw_objects_lost += !object.load;
    mw_object_samples.failed = false;
    if (mw_object_samples.length > resident) {
        mw_memory_count((ptrdiff_t)(mw_object_samples.length - resident));
        resident = mw_object_samples.length;
    }
    mw_unlock(&lock);
}

/* In the fields that a filter may change. */
static bool has_changed(const struct mw_object *before, const struct mw_object *after)
{
    return before->address != after->address || before->size != after->size ||
           before->has_survived != after->has_survived;
}

void mw_objects_filter(bool (*keep)(struct mw_object *object))
{
    struct mw_object *all = lock_objects();
    size_t kept = 0;

    for (size_t i = 0; i < count(); i++) {
        struct mw_object object = all[i];
        bool is_kept = keep(&object);

        if (object.stamp && (!is_kept || object.has_survived != all[i].has_survived))
            mw_runs_judge_object(object.stamp, object.site, object.run_bytes, !all[i].has_survived,
                                 is_kept);
        charge(object.site, (is_kept ? bytes_for_peak(&object) : 0) - bytes_for_peak(&all[i]));
        /* A store that changes nothing would still unshare the page in a forked worker. */
        if (is_kept && (kept != i || has_changed(&all[i], &object)))
            all[kept] = object;
        kept += is_kept;
    }
    mw_object_samples.length = kept * sizeof(*all);
    mw_unlock(&lock);
    mw_runs_end_marking();
}

static void find_scales(const struct mw_object *all, bool of_loads, double scales[CERTAINTIES])
{
    double sums[CERTAINTIES] = {0};
    double room = (double)mw_object_heap_bytes;

    for (size_t i = 0; i < count(); i++) {
        if ((all[i].load != 0) == of_loads)
            sums[certainty_of(&all[i])] += (double)mw_object_bytes(&all[i]);
    }
    for (unsigned certainty = 0; certainty < CERTAINTIES; certainty++) {
        scales[certainty] = sums[certainty] > room ? room / sums[certainty] : 1;
        room = MW_MAX(room - sums[certainty], 0);
    }
}

static void walk(bool of_loads, void (*visit)(struct mw_object object, void *argument),
                 void *argument)
{
    const struct mw_object *all = lock_objects();
    double scales[CERTAINTIES];

    find_scales(all, of_loads, scales);
    for (size_t i = 0; i < count(); i++) {
        struct mw_object object = all[i];

        if ((object.load != 0) != of_loads)
            continue;
        object.weight = (float)MW_MAX(object.weight * scales[certainty_of(&object)], 1);
        visit(object, argument);
    }
    mw_unlock(&lock);
}

void mw_objects_walk(void (*visit)(struct mw_object object, void *argument), void *argument)
{
    walk(false, visit, argument);
}

void mw_objects_walk_loads(void (*visit)(struct mw_object object, void *argument), void *argument)
{
    walk(true, visit, argument);
}
