/* An engine's whole use of tempod. Start tempod, then run: engine [grpc]
 * One process plays both ranks here, on the CPU; a real engine opens one client in each. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tempod.h>
#include <threads.h>

enum { kRanks = 2, kExperts = 3, kSlots = 4, kTokens = 2048, kMostSteps = 3000 };
/* Rank 0 holds experts 0 and 1, and rank 1 holds experts 0 and 2. */
static const int32_t kPlacement[kSlots] = {0, 1, 0, 2};

static void check(tempod_result result) {
  if (result == TEMPOD_OK) return;
  fprintf(stderr, "%s\n", tempod_last_error());
  exit(1);
}

static void forward(tempod_client* client, int step, int* load) {
  int32_t ids[kTokens]; /* the gate's choices: expert 1 is busy, so 0 should avoid its rank */
  for (int token = 0; token < kTokens; ++token) ids[token] = token % 2;
  const tempod_batch batch = {
      .size = sizeof batch, .ids = ids, .slots = ids, .id_bytes = 4, .tokens = kTokens, .top_k = 1};
  check(tempod_begin_step(client, step, (uint64_t)kRanks * kTokens, NULL));
  check(tempod_route(client, 0, &batch, NULL)); /* once for each layer */
  check(tempod_end_step(client, NULL));
  for (int token = 0; token < kTokens; ++token) ++load[ids[token] / (kSlots / kRanks)];
}

int main(int argc, char** argv) {
  tempod_client* clients[kRanks];
  char launch[32]; /* the same on all ranks, and new at each start */
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  snprintf(launch, sizeof launch, "%lx.%lx", now.tv_sec, now.tv_nsec);
  tempod_config config = {.size = sizeof config,
                          .group = "c-example",
                          .launch = launch,
                          .ranks = kRanks,
                          .layers = 1,
                          .experts = kExperts,
                          .slots = kSlots};
  if (argc > 1 && strcmp(argv[1], "grpc") == 0) config.transport = TEMPOD_TRANSPORT_GRPC;
  for (; config.rank < kRanks; ++config.rank) {
    check(tempod_open(&config, &clients[config.rank]));
    check(tempod_set_placement(clients[config.rank], 0, kPlacement, kSlots, NULL));
  }

  tempod_stats stats = {.size = sizeof stats};
  int on_table = 0;
  for (int step = 0; step < kMostSteps && on_table < kRanks; ++step) {
    int load[kRanks] = {0};
    on_table = 0;
    for (int rank = 0; rank < kRanks; ++rank) {
      forward(clients[rank], step, load);
      check(tempod_get_stats(clients[rank], &stats));
      on_table += stats.layers_on_table;
    }
    if (step == 0 || on_table == kRanks)
      printf("%s: the ranks get %d and %d tokens\n", step ? "table" : "baseline", load[0], load[1]);
    thrd_sleep(&(struct timespec){.tv_nsec = 10000000}, NULL); /* the experts run */
  }
  if (on_table < kRanks) fprintf(stderr, "no table came. %s\n", stats.link_error);
  for (int rank = 0; rank < kRanks; ++rank) tempod_close(clients[rank]);
  return on_table < kRanks;
}
