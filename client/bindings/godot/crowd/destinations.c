#include "client/bindings/godot/crowd/destinations.h"

#include "client/bindings/godot/scene/affine.h"
#include "shm/base/integer_hash.h"

struct destination {
    uint64_t key;
    struct array points; /* of vector3; empty while the id is free */
    float radius;
    GDObjectInstanceID followed;
    size_t user_count;
};

struct key_entry {
    uint64_t key;
    uint32_t id;
};

static struct destination *destination_of(const struct destinations *destinations, uint32_t id) {
    return (struct destination *)destinations->list.items + (id - 1);
}

static uint64_t key_of(const struct destination_request *request) {
    uint64_t key = mix64(mix64(request->followed + 1) ^ float_bits(request->radius));
    for (size_t i = 0; i < request->point_count && !request->followed; i++) {
        const vector3 position = request->points[i];
        key = mix64(mix64(key ^ ((uint64_t)float_bits(position.x) << 32 | float_bits(position.z))) ^
                    float_bits(position.y));
    }
    return key;
}

static int compare_key(const void *entry, const void *key) {
    return ORDER_OF(((const struct key_entry *)entry)->key, *(const uint64_t *)key);
}

static size_t place_of(const struct destinations *destinations, uint64_t key) {
    return array_lower_bound(&destinations->by_key, sizeof(struct key_entry), &key, compare_key);
}

static uint32_t take_id(struct destinations *destinations) {
    struct array *free_ids = &destinations->free_ids;
    if (free_ids->count > 0) return ((const uint32_t *)free_ids->items)[--free_ids->count];
    (void)APPEND(&destinations->list, struct destination);
    return (uint32_t)destinations->list.count;
}

uint32_t destinations_acquire(struct destinations *destinations, const struct destination_request *request) {
    const uint64_t key = key_of(request);
    const size_t place = place_of(destinations, key);
    const struct key_entry *entries = destinations->by_key.items;
    if (place < destinations->by_key.count && entries[place].key == key) {
        destinations_add_user(destinations, entries[place].id);
        return entries[place].id;
    }
    const uint32_t id = take_id(destinations);
    struct destination *destination = destination_of(destinations, id);
    *destination = (struct destination){
        .key = key, .radius = request->radius, .followed = request->followed, .user_count = 1};
    memcpy(array_grow(&destination->points, request->point_count, sizeof(vector3)), request->points,
           request->point_count * sizeof(vector3));
    destinations->goal_count += request->point_count;
    struct key_entry *entry = allocated(array_insert(&destinations->by_key, place, sizeof *entry));
    *entry = (struct key_entry){key, id};
    return id;
}

void destinations_add_user(struct destinations *destinations, uint32_t id) {
    if (id) destination_of(destinations, id)->user_count++;
}

void destinations_release(struct destinations *destinations, uint32_t id) {
    struct destination *destination = id ? destination_of(destinations, id) : NULL;
    if (!destination || --destination->user_count > 0) return;
    destinations->goal_count -= destination->points.count;
    array_free(&destination->points);
    array_remove(&destinations->by_key, place_of(destinations, destination->key), sizeof(struct key_entry));
    *APPEND(&destinations->free_ids, uint32_t) = id;
}

static void follow(struct destination *destination) {
    SCOPE;
    const variant node = from_instance_id(destination->followed);
    if (!is_in_tree(node)) return;
    const vector3 position = to_vector3(CALL(node, "get_global_position"));
    if (is_in_range(point_of(position))) *(vector3 *)destination->points.items = position;
}

void destinations_write(struct destinations *destinations, jostle_goal *goals) {
    for (uint32_t id = 1; id <= destinations->list.count; id++) {
        struct destination *destination = destination_of(destinations, id);
        const vector3 *points = destination->points.items;
        if (points && destination->followed) follow(destination);
        for (size_t i = 0; points && i < destination->points.count; i++)
            *goals++ = (jostle_goal){{points[i].x, points[i].y, points[i].z}, destination->radius, .id = id};
    }
}

void destinations_free(struct destinations *destinations) {
    for (uint32_t id = 1; id <= destinations->list.count; id++)
        array_free(&destination_of(destinations, id)->points);
    array_free(&destinations->list);
    array_free(&destinations->by_key);
    array_free(&destinations->free_ids);
    destinations->goal_count = 0;
}
