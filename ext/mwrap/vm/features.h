/*
 * The features that rest on assumptions about Ruby's insides. Each assumption is checked once, at
 * boot, and a feature whose assumption fails is off for good. Snapshots and `mwrap doctor` say why.
 */
#pragma once

#include "base/base.h"

enum mw_feature {
    MW_FEATURE_FRAMES,  /* reading Ruby's frames: the fast path, and following loads */
    MW_FEATURE_PAGES,   /* telling Ruby's heap pages from other mappings */
    MW_FEATURE_HEAP,    /* walking, searching and dumping Ruby's heap */
    MW_FEATURE_OBJECTS, /* sampling objects */
    MW_FEATURE_SCAN,    /* the leak scan */
    MW_FEATURES
};

/* As snapshots and the Ruby half of the gem name them. */
static const char *const mw_feature_names[MW_FEATURES] = {
    [MW_FEATURE_FRAMES] = "frames",   [MW_FEATURE_PAGES] = "pages", [MW_FEATURE_HEAP] = "heap",
    [MW_FEATURE_OBJECTS] = "objects", [MW_FEATURE_SCAN] = "scan",
};

/* These two need the GVL, outside malloc. The first does nothing the second time. */
void mw_features_check_gc(void);
void mw_features_check_frames(void);

/* It is shared for the functions below, and so that snapshot/anchor.h can list it. */
MW_SHARED _Atomic(const char *) mw_reasons_off[MW_FEATURES];

/* NULL if the feature is on, and else a clause that can follow "because". For any thread. */
static inline const char *mw_why_off(enum mw_feature feature)
{
    return MW_ACQUIRE(mw_reasons_off[feature]);
}

/* The running Ruby's, which may not be this build's. 0 if Ruby does not tell. */
size_t mw_heap_page_size(void);

/* Whether a mapping that this code makes may be a part of Ruby's heap that was not recognised. */
bool mw_may_map_unknown_heap(const void *caller);
