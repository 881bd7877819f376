/*
 * Stacks, as one tree of numbered nodes, each a frame under its caller's node. Nothing is ever
 * removed. May be used inside malloc. A result of 0 means that there was no room.
 */
#pragma once

#include "base/base.h"

enum { MW_MAX_FRAMES = 500000, MW_MAX_NODES = 4000000 };

/* These stand for the site of a frame that has only a label. */
enum { MW_CORE_METHOD = 1 << 24, MW_EXTENSION_METHOD, MW_NOTE };

struct mw_stack_frame {
    uint32_t site; /* a line or an address, or one of the above */
    uint32_t label;
};

struct mw_stack_node {
    uint32_t caller; /* 0 for the outermost */
    uint32_t frame;
};

uint32_t mw_frame_intern(uint32_t site, uint32_t label);
uint32_t mw_node_intern(uint32_t caller, uint32_t frame);

struct mw_stack_frame mw_stack_frame(uint32_t number);
struct mw_stack_node mw_stack_node(uint32_t number);

/* The highest numbers so far. */
uint32_t mw_frame_count(void);
uint32_t mw_node_count(void);
