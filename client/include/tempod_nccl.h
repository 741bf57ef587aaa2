/* tempod_collectives over an NCCL communicator whose rank 0 is the root. It is all in this header,
 * so that the calls go to the engine's own NCCL and libtempod needs none. */
#ifndef TEMPOD_NCCL_H
#define TEMPOD_NCCL_H

#include <nccl.h>

#include "tempod.h"

static inline int tempod_nccl_broadcast(void* comm, void* buffer, size_t bytes, void* stream) {
  return ncclBroadcast(buffer, buffer, bytes, ncclUint8, 0, (ncclComm_t)comm, (cudaStream_t)stream);
}

static inline int tempod_nccl_reduce(void* comm, int32_t* buffer, size_t count, void* stream) {
  return ncclReduce(buffer, buffer, count, ncclInt32, ncclSum, 0, (ncclComm_t)comm,
                    (cudaStream_t)stream);
}

static inline tempod_collectives tempod_nccl_collectives(ncclComm_t comm) {
  const tempod_collectives collectives = {sizeof collectives, comm, tempod_nccl_broadcast,
                                          tempod_nccl_reduce};
  return collectives;
}

#endif
