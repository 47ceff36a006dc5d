/* A node's life, and what its driver tells it. poll.c has what it tells the driver. */
#include "core/node.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

#include "core/ending/finish.h"
#include "core/messages/messages.h"
#include "core/sync/owed.h"
#include "core/tree/adopt.h"
#include "core/tree/handshake.h"
#include "core/tree/tree.h"
#include "core/tree/unacked.h"

static int apply_rule(struct node *node, const struct rule *rule, struct error *error)
{
    bool matched = false;
    for (size_t i = 0; i < node->table->tensor_count; i++) {
        const char *name = node->table->tensors[i].name;
        if (strcmp(rule->pattern, name) != 0 && fnmatch(rule->pattern, name, 0) != 0)
            continue;
        matched = true;
        if (rule->priority > 0)
            node->shares[i].priority = rule->priority;
        else
            node->shares[i].codec = &rule->codec;
    }
    if (!matched)
        return FAIL(error, ST_EINVAL, "%s.%s matches no tensor's name",
                    rule->priority > 0 ? "priority" : "codec", rule->pattern);
    return ST_OK;
}

static int set_up(struct node *node, struct error *error)
{
    const struct table *table = node->table;
    node->shares = calloc(table->tensor_count, sizeof *node->shares);
    node->levels = calloc(table->chunk_count + 1, sizeof *node->levels);
    node->scratch = calloc(node->options->threads, sizeof *node->scratch);
    if (!node->shares || !node->levels || !node->scratch)
        return FAIL_NO_MEMORY(error);
    node->exact_codec = (struct codec_choice){.codec = codec_raw};
    for (size_t i = 0; i < table->tensor_count; i++)
        node->shares[i] = (struct tensor_state){.codec = node->options->exact && node->options->exact[i]
                                                             ? &node->exact_codec
                                                             : &node->options->codec,
                                                .priority = 1,
                                                .weight = 1};
    for (size_t i = 0; i < node->options->rule_count; i++)
        if (apply_rule(node, &node->options->rules[i], error))
            return error_code(error);
    for (size_t i = 0; i < table->tensor_count; i++)
        node->sweeps |= node->shares[i].codec->codec.whole_table;

    node_set_limits(node, &node->options->limits);
    node_collect(node, 0, table->chunk_count);
    members_recount(node);
    return ST_OK;
}

int node_create(struct forest *forest, struct shard *shard, uint64_t id, struct host host,
                struct error *error)
{
    struct node *node = shard->node = malloc(sizeof *node);
    if (!node)
        return FAIL_NO_MEMORY(error);
    *node = (struct node){.forest = forest,
                          .shard = shard->index,
                          .table = &shard->table,
                          .options = forest->options,
                          .host = host,
                          .id = id,
                          .random = random_stream(id, shard->index),
                          .tick_at = NEVER,
                          .hurried_at = LONG_AGO,
                          .lost_at = LONG_AGO,
                          .loss_heard_at = LONG_AGO,
                          .children_lost_at = NEVER,
                          .changed_at = LONG_AGO,
                          .hello = 1,
                          .roll = {.moved_at = LONG_AGO, .mourned_at = LONG_AGO},
                          .address_book.due = NEVER,
                          .search = PARENT_SEARCH_IDLE,
                          .rebalance = {.next_at = NEVER, .measured_at = LONG_AGO}};
    return set_up(node, error);
}

void node_destroy(struct node *node)
{
    if (!node)
        return;
    while (node->links) {
        struct link *link = node->links;
        node->links = link->next;
        link_free(link);
    }
    for (size_t i = 0; node->scratch && i < node->options->threads; i++)
        scratch_free(&node->scratch[i]);
    table_free_array(node->table, node->anchor);
    table_free_array(node->table, node->parted);
    finish_free(node);
    unacked_list_free(&node->unacked_list);
    buffer_free(&node->address_book.entries);
    buffer_free(&node->report);
    buffer_free(&node->staging);
    free(node->scratch);
    free(node->levels);
    free(node->shares);
    free(node);
}

void node_set_limits(struct node *node, const struct limits *limits)
{
    node->limits = *limits;
    node->again = true;
    node->forest->pacer.rate = limits->bitrate_bps / 8;
    EACH_LINK (link, node)
        for (size_t tensor = 0; link->state == LINK_LIVE && tensor < node->table->tensor_count; tensor++)
            owed_release(link, tensor);
}

void node_set_encode_rate(struct node *node, double elements_per_second)
{
    node->encode_rate = elements_per_second;
}

int node_add_contact(struct node *node, const char *address, struct error *error)
{
    if (!address[0] || strlen(address) >= ADDRESS_TEXT)
        return FAIL(error, ST_EINVAL, "an address has 1 to %d bytes", ADDRESS_TEXT - 1);
    struct address_entry *entry = address_book_learn(&node->address_book, address, 0, CONTACT);
    if (!entry)
        return FAIL_NO_MEMORY(error);
    address_book_call(&node->address_book, entry, LONG_AGO);
    node->again = true;
    return ST_OK;
}

/* The initial values are kept, in case this table has to yield to another. */
int node_found(struct node *node, st_time date, struct error *error)
{
    node->anchor = table_new_array(node->table);
    if (!node->anchor)
        return FAIL(error, ST_ENOMEM, "out of memory for a table of %zu elements", node->table->elements);
    table_copy_all(node->table, node->anchor, node->table->value);
    EACH_LINK (link, node)
        if (link->to_parent || link == node->candidate)
            link_part(link, PARTING_BROKEN, "the member has founded a table of its own");
    node->is_member = true;
    node->origin = (struct origin){.id = node->id, .date = date};
    rank_start_tree(&node->place.rank, node->id);
    tree_note_links(node);
    return ST_OK;
}

bool node_is_member(const struct node *node)
{
    return node->is_member;
}

void node_set_vacant(struct node *node, uint64_t guest)
{
    node->is_vacant = true;
    node->guest = guest;
    node->again = true;
}

void node_ask_status(struct node *node, st_time patience)
{
    node->founders_at = patience;
    node->is_status_client = true;
}

const struct buffer *node_report(const struct node *node)
{
    return &node->report;
}

const char *node_reporter(const struct node *node)
{
    return node->reporter;
}

void node_collect(struct node *node, size_t first_chunk, size_t count)
{
    struct table *table = node->table;
    for (size_t chunk = first_chunk; chunk < first_chunk + count; chunk++) {
        guard_lock(&table->guard, chunk);
        double added = table->chunks[chunk].added, norm = table->chunks[chunk].norm;
        table->chunks[chunk].added = 0;
        guard_unlock(&table->guard, chunk);
        if (added == 0)
            continue;
        /* With threads, a frame may have arrived between the add and now. */
        owed_set_level(node, chunk, norm, table->guard.lock != NULL);
        owed_changed(node, chunk, added, NULL);
        if (node->is_member)
            flush_note_add(node);
        node->added = node->again = true;
    }
}

uint64_t node_parent(const struct node *node)
{
    return tree_has_parent(node) ? node->up->peer.id : 0;
}

struct counters *node_counters(struct node *node)
{
    return &node->counters;
}

double node_owed(struct node *node, size_t tensor)
{
    double most = 0;
    EACH_LINK (link, node)
        if (link_is_live(link))
            most = fmax(most, owed_on_tensor(link, tensor));
    return most;
}

double node_norm(struct node *node, size_t tensor)
{
    return owed_tensor_norm(node, tensor);
}

uint64_t node_table_id(const struct node *node)
{
    return node->origin.id;
}
