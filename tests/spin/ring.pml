/* Steps, from RankEnd::write_step to DaemonEnd::read_into, with the socket's wake-ups. Times travel
 * in the same way, and a placement or an acknowledgement is a ring of one. */
#include "record.pml"

#define RING 3
#define STEPS 10

Record ring[RING];
bool wake_up;  /* the socket holds a byte */
byte taken;

active proctype rank() {
  byte step;
  for (step : 1 .. STEPS) {
    write(ring[step % RING], step);
    if
    :: step < STEPS  /* one wake-up may stand for several steps */
    :: wake_up = true
    fi
  }
}

active proctype tempod() {
  READER;
  byte seen, turn;
  do
  :: wake_up ->
    wake_up = false;
    for (turn : 1 .. RING) {
      if
      :: STAMP(ring[(seen + 1) % RING]) > seen
      :: else -> break
      fi;
      read_if_new(ring[(seen + 1) % RING], seen);
      if
      :: is_new ->
        /* Steps may be lost, but none comes twice or out of order. */
        d_step { assert(seen > taken); taken = seen }
      :: else -> break
      fi
    }
  :: timeout -> break
  od;
  /* tempod never sleeps on the newest step. */
  assert(taken == STEPS)
}
