/* The samples of objects and loads, and the runs that were open or have ended. */
#include "../file/core_file.h"
#include "../file/output.h"
#include "import.h"
#include "ledger/run_shares.h"

static void import_objects(void)
{
    static const float heaviest = 1e12F;

    MC_IMPORT(mw_objects_lost);
    MC_IMPORT(mw_object_heap_bytes);
    MC_IMPORT(mw_object_samples);
    mc_copy_buffer(&mw_object_samples, sizeof(struct mw_object));

    const struct mw_object *objects = (const struct mw_object *)mw_object_samples.bytes;

    for (size_t i = 0; i < mw_object_samples.length / sizeof(*objects); i++) {
        mc_check_site(objects[i].site, "objects");
        mc_check(objects[i].weight >= 0 && objects[i].weight < heaviest, "objects");
    }
}

static void import_loads(void)
{
    const void *in_core = mc_pointer_at(mc_anchor.mw_load_blocks);
    struct mw_address_map map;

    if (!in_core)
        return;
    mc_copy(in_core, &map, sizeof(map));
    mc_check(map.bits < 32, "loads");

    struct mw_buffer slots = {(char *)mc_offset(in_core, sizeof(map)), sizeof(*map.slots)
                                                                           << map.bits};

    mc_copy_buffer(&slots, sizeof(*map.slots));
    for (size_t i = 0; i < slots.length / sizeof(*map.slots); i++) {
        struct mw_map_entry entry = ((const struct mw_map_entry *)slots.bytes)[i];

        if (entry.address)
            mw_map_put(&mw_load_blocks, entry);
    }
    mw_buffer_release(&slots);
}

void mc_import_samples(void)
{
    import_objects();
    import_loads();
}

static void import_spikes(void)
{
    MC_IMPORT(mw_spikes);
    MC_IMPORT(mw_spike_count);
    MC_IMPORT(mw_tag_records);
    MC_IMPORT(mw_tag_records_end);
    MC_IMPORT(mw_runs_left_out);
    mc_check(mw_spike_count <= MW_SPIKES && mw_tag_records_end <= MW_COUNT(mw_tag_records), "runs");
    for (const struct mw_spike *spike = mw_spikes; spike < mw_spikes + mw_spike_count; spike++) {
        mc_check(spike->count <= MW_HOLDINGS_OF_A_SPIKE, "runs");
        for (size_t i = 0; i < spike->count; i++)
            mc_check_site(spike->holdings[i].site, "runs");
    }
}

/* Each share is first made afresh, which enters it in the index of shares. */
static struct mw_run *import_run(const void *in_core)
{
    struct mw_run *run = mc_array(1, sizeof(*run));

    mc_copy(in_core, run, sizeof(*run));

    struct mw_buffer shares = run->shares;

    run->shares = (struct mw_buffer){0};
    run->number = ++mw_run_state.runs_made;
    run->has_seen_gc = *(const char *)&run->has_seen_gc;
    /* Both clocks show the file's time. If that is too early, the run lasted to its peak. */
    run->began =
        run->figures.started - (MW_MAX(run->figures.peak_time, mc_core.time) - mc_core.time);
    mc_copy_buffer(&shares, sizeof(struct mw_share));
    for (size_t i = 0; i < shares.length / sizeof(struct mw_share); i++) {
        struct mw_share share = ((const struct mw_share *)shares.bytes)[i];

        mc_check_site(share.site, "runs");
        mw_shares_change(run, share.site, 0, 0);
        mc_check(mw_run_holding_count(run) == i + 1, "runs");
        ((struct mw_share *)run->shares.bytes)[i] = share;
    }
    mw_buffer_release(&shares);
    return run;
}

static void import_open_runs(void)
{
    MC_IMPORT(mw_lanes);
    MC_IMPORT(mw_lanes_used);
    mc_check(mw_lanes_used <= MW_MAX_LANES, "runs");
    for (unsigned number = 0; number <= MW_MAX_LANES; number++) {
        struct mw_lane *lane = &mw_lanes[number];
        unsigned depth = 0;

        lane->has_wrapped = *(const char *)&lane->has_wrapped;
        for (struct mw_run **link = &lane->innermost; *link; link = &(*link)->outer) {
            mc_check(++depth <= MW_MAX_RUN_DEPTH, "runs");
            *link = import_run(*link);
        }
    }
}

static void import_their_mappings(void)
{
    MC_IMPORT(mw_run_mappings);
    mc_check(mw_run_mappings.count <= MW_MAX_RUN_MAPPINGS, "runs");
    mw_run_mappings.epoch = mw_fork_epoch;
    mw_run_mappings.all.length = mw_run_mappings.count * sizeof(struct mw_run_mapping);
    mc_copy_buffer(&mw_run_mappings.all, sizeof(struct mw_run_mapping));
    for (size_t i = 0; i < mw_run_mappings.count; i++)
        mc_check_site(((const struct mw_run_mapping *)mw_run_mappings.all.bytes)[i].site, "runs");
}

/* What has an earlier epoch is a parent's, and a fork has none of those runs. */
void mc_import_runs(void)
{
    uint32_t epoch = mc_number_at(mc_anchor.mw_fork_epoch);

    if (mc_number_at(MC_MEMBER(mw_run_state, epoch)) != epoch)
        return;
    mw_run_state.epoch = mw_fork_epoch;
    import_spikes();
    import_open_runs();
    if (mc_number_at(MC_MEMBER(mw_run_mappings, epoch)) == epoch)
        import_their_mappings();
}
