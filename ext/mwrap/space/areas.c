#include "space/address_space.h"

#include <stdlib.h>
#include <string.h>

#include "base/procfs.h"

#define FIGURE(key, field)                                                                         \
    {                                                                                              \
        key, sizeof(key) - 1, offsetof(struct mw_usage, field)                                     \
    }

static const struct figure {
    const char *key;
    size_t length;
    size_t offset;
} figures[] = {
    FIGURE("Rss:", resident),          FIGURE("Pss:", proportional),
    FIGURE("Shared_Clean:", shared),   FIGURE("Shared_Dirty:", shared),
    FIGURE("LazyFree:", lazily_freed), FIGURE("AnonHugePages:", huge),
    FIGURE("Swap:", swapped),
};

/*
 * An area's line starts with a lower-case hex address, and a figure's line with an upper-case key.
 */
static bool starts_area(const char *line)
{
    return *line < 'A' || *line > 'Z';
}

static const struct figure *figure_in(const char *line)
{
    for (const struct figure *figure = figures; figure < figures + MW_COUNT(figures); figure++) {
        if (*line == *figure->key && strncmp(line, figure->key, figure->length) == 0)
            return figure;
    }
    return NULL;
}

/*
 * Only these lines are kept: all of smaps is a kilobyte an area, and there may be tens of thousands
 * of areas.
 */
static bool is_needed(const char *line, const char *end)
{
    static const char zero[] = " 0 kB";

    return starts_area(line) ||
           (figure_in(line) && memcmp(end - strlen(zero), zero, strlen(zero)) != 0);
}

static void add_figure(struct mw_usage *usage, const char *line)
{
    const struct figure *figure = figure_in(line);

    *(uint64_t *)((char *)usage + figure->offset) +=
        strtoull(line + figure->length, NULL, 10) * 1024;
}

/* "START-END rwxp OFFSET DEVICE INODE NAME" */
static struct mw_area parse_area(const char *line, const struct mw_area *previous)
{
    enum { WORDS_BEFORE_NAME = 5 };
    struct mw_area area = {.name = mw_proc_after_words(line, WORDS_BEFORE_NAME)};
    char *rest;

    area.start = strtoull(line, &rest, 16);
    area.end = strtoull(rest + 1, &rest, 16);
    area.readable = rest[1] == 'r';
    area.writable = rest[2] == 'w';
    area.executable = rest[3] == 'x';
    area.shared = rest[4] == 's';
    area.offset = strtoull(rest + 5, NULL, 16);
    area.after_guard = previous->end == area.start && !previous->readable;
    /* The file is read in parts while other threads change the mappings, so areas may overlap. */
    area.start = MW_MAX(area.start, previous->end);
    area.end = MW_MAX(area.start, area.end);
    return area;
}

static void visit_area(struct mw_area *area, mw_area_visitor *visit, void *argument)
{
    area->usage.resident = MW_MIN(area->usage.resident, area->end - area->start);
    if (area->start < area->end)
        visit(area, argument);
}

int mw_each_area(bool measured, mw_area_visitor *visit, void *argument)
{
    struct mw_buffer text = {0};
    struct mw_area area = {0};
    int error =
        mw_proc_read_lines(measured ? "/proc/self/smaps" : "/proc/self/maps", is_needed, &text);

    for (char *line = text.bytes, *end; !error && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (starts_area(line)) {
            visit_area(&area, visit, argument);
            area = parse_area(line, &area);
        } else {
            add_figure(&area.usage, line);
        }
    }
    visit_area(&area, visit, argument);
    mw_buffer_release(&text);
    return error;
}
