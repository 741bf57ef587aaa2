"""The first release's tempod.h, as a program that was built against it knows it."""

from ctypes import Structure, c_char, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p

CONSTANTS = {
    "TEMPOD_OK": 0,
    "TEMPOD_BAD_ARGUMENT": 1,
    "TEMPOD_FAILED": 2,
    "TEMPOD_DEVICE_CPU": 0,
    "TEMPOD_DEVICE_CUDA": 1,
    "TEMPOD_TRANSPORT_SHM": 0,
    "TEMPOD_TRANSPORT_GRPC": 1,
    "TEMPOD_TRANSPORT_REDUCE": 2,
    "TEMPOD_MASK_PADDING": 1,
    "TEMPOD_BASELINE_UNIFORM": 0,
    "TEMPOD_BASELINE_NEAREST": 1,
}

PROTOTYPES = """
int32_t tempod_abi_version(void);
const char* tempod_last_error(void);
tempod_result tempod_open(const tempod_config*, tempod_client**);
tempod_result tempod_set_placement(tempod_client*, int32_t, const int32_t*, int32_t, void*);
tempod_result tempod_begin_step(tempod_client*, uint64_t, uint64_t, void*);
tempod_result tempod_route(tempod_client*, int32_t, const tempod_batch*, void*);
tempod_result tempod_end_step(tempod_client*, void*);
tempod_result tempod_get_stats(const tempod_client*, tempod_stats*);
void tempod_close(tempod_client*);
"""

CALLBACKS = {
    "broadcast": "int (*)(void*, void*, size_t, void*)",
    "reduce": "int (*)(void*, int32_t*, size_t, void*)",
}


def struct(name, *runs):
    fields = [(field, kind) for kind, names in runs for field in names.split()]
    return type(name, (Structure,), {"_fields_": [("size", c_size_t), *fields]})


Collectives = struct("tempod_collectives", (c_void_p, "context broadcast reduce"))
Config = struct(
    "tempod_config",
    (c_char_p, "socket group launch"),
    (c_int32, "rank ranks ranks_per_node layers experts slots micro_batches"),
    (c_int32, "baseline transport device"),
    (c_char_p, "gpu dtype kernel"),
    (c_int32, "hidden ffn"),
    (c_char_p, "tls"),
    (c_int32, "ranks_per_source exchange_every"),
    (c_void_p, "collectives"),
    (c_char_p, "engine"),
)
Batch = struct(
    "tempod_batch",
    (c_void_p, "ids slots valid_tokens"),
    (c_int64, "ids_token_stride ids_k_stride slots_token_stride slots_k_stride"),
    (c_int32, "id_bytes tokens top_k micro_batch"),
    (c_void_p, "slot_counts slot_counts_on"),
    (c_uint64, "flags"),
)
Stats = struct(
    "tempod_stats",
    (c_uint64, "received_version applied_version"),
    (c_int32, "layers_on_table connected"),
    (c_char * 256, "link_error"),
)
