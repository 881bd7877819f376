/* Interned strings, numbered from 1 and never freed. May be used inside malloc. */
#pragma once

#include "base/lock.h"
#include "ledger/intern.h"

/* The limits of each table. A longer name is truncated. */
enum { MW_MAX_NAMES = 100000, MW_MAX_NAME_LENGTH = 8192, MW_MAX_NAME_BYTES = 16 * 1024 * 1024 };

struct mw_name {
    struct mw_intern_node node;
    _Atomic(struct mw_name *) next;
    /* For the name of a library: the label that has its build id, or 0. */
    _Atomic uint32_t build_id;
    uint32_t number;
    uint32_t length;
    char bytes[]; /* with a NUL after them */
};

struct mw_names {
    struct mw_intern_set set;
    struct mw_lock lock;
    _Atomic uint32_t count;
    size_t bytes;
    _Atomic(struct mw_name *) first;
    struct mw_name *last;
};

/* Separate tables, so that a flood of one kind of name leaves room for the others. */
MW_SHARED struct mw_names mw_files;
MW_SHARED struct mw_names mw_labels; /* of methods and threads, and build ids */
MW_SHARED struct mw_names mw_tags;

/* A thousand for the program, and one for "(other tags)". */
enum { MW_MAX_TAGS = 1001 };

struct mw_name *mw_name_find(struct mw_names *names, const char *bytes, size_t length);

/* NULL past the limits, or when there is no memory. */
struct mw_name *mw_name_intern(struct mw_names *names, const char *bytes, size_t length);

/* Like mw_name_intern, but returns the name's number, or 0. */
uint32_t mw_name_number(struct mw_names *names, const char *bytes, size_t length);
