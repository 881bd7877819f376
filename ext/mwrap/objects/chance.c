#include "objects/chance.h"

#include "base/base.h"
#include "objects/points.h"
#include "objects/thinning.h"
#include "vm/slots.h"

enum {
    /* While the heap is steady, the hook is on for one segment in this many. */
    MOST_SEGMENTS_FOR_ONE = 64,
    /* Below this many bytes between samples, walking their stacks costs more than the hook. */
    LEAST_GAP = 16 * 1024,
    /* While every segment is watched, samples are this much closer than the option says. */
    MOST_DENSITY = 16,
};

/* These are counts of objects. */
enum {
    LEAST_TO_JUDGE = 20000, /* so that GC.start in a loop does not count as a steady heap */
    GROWTH_MEMORY = 1000000,
    LEAST_WINDOW = 2000000,
    AFTER_NEW_PAGE = 4096,
    BEFORE_PARSING = 4096, /* from the reading of a text to the call that parses it */
    LEAST_DROP = 200000,
    MOST_FOR_ONE_TOSS = 200000, /* that a won segment should stand for */
};

/* The chance is 1 if one new object in this many raises the heap's high-water mark. */
enum { GROWTH_FACTOR = 50 };
enum { LARGE_BLOCK = 256 * 1024, BYTES_FOR_AN_OBJECT = 8, OBJECTS_TO_REPAY_ONE = 64 };

/* A high-water mark over two major GCs, because old garbage piles up from each one to the next. */
struct high {
    size_t recent;
    size_t earlier;
};

static struct {
    double least;
    double usual;
    struct high marked;
    struct high pages;
    size_t growth;         /* since `judged_at` */
    double lasting_growth; /* over about GROWTH_MEMORY objects */
    size_t majors;
    struct high longest; /* segment, in objects, since `judged_at` and in the stretch before */
    bool is_swept;
    struct mw_points wins;
    struct mw_points wins_before_toss;
    /* The rest are counts of the objects made so far. */
    size_t judged_at;
    size_t window_began_at;
    size_t tossed_at;
    size_t page_fills_at;
    size_t boost_ends_at;
    size_t parse_begins_by;
    size_t debt; /* the objects that boosts have watched, less those that were repaid */
} state;

static size_t highest(struct high high)
{
    return MW_MAX(high.recent, high.earlier);
}

static size_t rise_over(struct high *high, size_t value)
{
    size_t before = highest(*high);

    high->recent = MW_MAX(high->recent, value);
    return value > before ? value - before : 0;
}

static void start_from_here(void)
{
    state.usual = 1;
    state.marked = (struct high){mw_heap_count(MW_SLOTS_MARKED)};
    state.pages = (struct high){mw_heap_count(MW_PAGES)};
    state.growth = 0;
    state.lasting_growth = GROWTH_MEMORY / (double)GROWTH_FACTOR;
    state.judged_at = mw_heap_count(MW_OBJECTS_MADE);
    mw_thinning_restart();
}

void mw_chance_start(size_t interval)
{
    double least = MW_MAX(MW_MIN(LEAST_GAP / (double)interval, 1), 1.0 / MOST_SEGMENTS_FOR_ONE);

    state = (__typeof__(state)){least, .tossed_at = mw_heap_count(MW_OBJECTS_MADE)};
    mw_points_draw(&state.wins);
    state.wins_before_toss = state.wins;
    start_from_here();
}

static void move_window(size_t made)
{
    size_t majors = mw_heap_count(MW_MAJOR_GCS);

    if (majors != state.majors && made - state.window_began_at >= LEAST_WINDOW) {
        state.marked = (struct high){0, state.marked.recent};
        state.pages = (struct high){mw_heap_count(MW_PAGES), state.pages.recent};
        state.window_began_at = made;
    }
    state.majors = majors;
}

/* The lasting rate ignores a little more work in progress, and the recent one ends with the growth.
 */
static void judge_growth(size_t made)
{
    double objects = (double)(made - state.judged_at);

    state.lasting_growth *= MW_MAX(1 - objects / GROWTH_MEMORY, 0);
    state.lasting_growth += (double)state.growth;

    double rate = MW_MIN((double)state.growth / objects, state.lasting_growth / GROWTH_MEMORY);

    state.usual = MW_MAX(state.least, MW_MIN(GROWTH_FACTOR * rate, 1));
    state.growth = 0;
    state.longest = (struct high){0, state.longest.recent};
    state.judged_at = made;
}

void mw_chance_saw_gc(void)
{
    size_t marked = mw_heap_count(MW_SLOTS_MARKED);
    size_t made = mw_heap_count(MW_OBJECTS_MADE);

    state.is_swept = false;
    /* Much has been freed, and a leak into that room would reach no high-water mark. */
    if (highest(state.marked) > MW_MAX(2 * marked, marked + LEAST_DROP))
        start_from_here();
    move_window(made);
    state.growth += rise_over(&state.marked, marked);
    if (made - state.judged_at >= LEAST_TO_JUDGE)
        judge_growth(made);
}

void mw_chance_saw_sweep(void)
{
    state.is_swept = true;
}

void mw_chance_saw_page(void)
{
    if (rise_over(&state.pages, mw_heap_count(MW_PAGES)))
        state.page_fills_at = mw_heap_count(MW_OBJECTS_MADE) + AFTER_NEW_PAGE;
}

/*
 * A large block may be a parser's input, and inside the parser the hook cannot always be switched
 * on. So every object is watched for a while. The debt bounds what that costs in the long run.
 */
void mw_chance_saw_block(size_t size)
{
    size_t objects = size / BYTES_FOR_AN_OBJECT;

    if (size < LARGE_BLOCK || state.debt >= objects + mw_heap_count(MW_SLOTS))
        return;

    size_t made = mw_heap_count(MW_OBJECTS_MADE);

    state.boost_ends_at = MW_MAX(state.boost_ends_at, made + objects);
    state.parse_begins_by = made + BEFORE_PARSING;
}

static double full_chance(size_t made)
{
    if (made < state.page_fills_at || made < state.boost_ends_at)
        return 1;

    /* Once the sweep is over, a program that calls no malloc may go a long way without a toss. */
    double for_length = state.is_swept ? (double)highest(state.longest) / MOST_FOR_ONE_TOSS : 0;

    return MW_MAX(state.usual, MW_MIN(for_length, 1));
}

static double gap_for(size_t interval, double chance)
{
    return MW_MIN((double)interval * chance, MW_MAX((double)interval / MOST_DENSITY, LEAST_GAP));
}

size_t mw_chance_least_gap(size_t interval)
{
    return (size_t)gap_for(interval, 1);
}

struct mw_segment mw_chance_certain(size_t interval)
{
    return (struct mw_segment){1, 1 / gap_for(interval, 1)};
}

/* Settles the debt and the wins for the segment that ends, and returns how many objects it had. */
static size_t end_segment(size_t made)
{
    size_t objects = made - state.tossed_at;

    if (state.tossed_at < state.boost_ends_at && state.usual < 1)
        state.debt += objects;
    else
        state.debt -= MW_MIN(objects / OBJECTS_TO_REPAY_ONE, state.debt);
    state.tossed_at = made;
    rise_over(&state.longest, objects);
    /*
     * One allocation can bring several tosses. Each then takes the place of the one before, or wins
     * would be spent on segments with no objects, and the rest would no longer be evenly spread.
     */
    if (objects == 0)
        state.wins = state.wins_before_toss;
    state.wins_before_toss = state.wins;
    return objects;
}

static struct mw_segment draw_segment(double chance, double gap, bool is_rough)
{
    static uint8_t won;
    struct mw_segment segment = {1, 1 / gap, .is_rough = is_rough};

    if (chance < 1) {
        segment.weight = mw_points_in(&state.wins, chance) / chance;
        segment.number = segment.weight > 0 ? won = won % UINT8_MAX + 1 : 0;
    }
    return segment;
}

struct mw_segment mw_chance_toss(size_t interval)
{
    size_t made = mw_heap_count(MW_OBJECTS_MADE);
    size_t objects = end_segment(made);
    double chance = full_chance(made);

    if (chance < 1) {
        mw_thinning_restart();
        return draw_segment(chance, gap_for(interval, chance), true);
    }
    /* Asked even before a parse, since that is how the thinning learns of a long C call. */
    chance = mw_thinning_chance(objects);
    chance = made < state.parse_begins_by ? 1 : MW_MAX(chance, state.least);
    return draw_segment(chance, gap_for(interval, 1) * chance, false);
}
