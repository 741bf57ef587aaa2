/* proto/shm/record.h. Each statement makes at most one access to the segment.
 *
 * A write's words all hold its stamp, and the checksum is ideal: it fits only if every word is from
 * that one write. */
#define WORDS 2

typedef Record {
  byte sequence;
  byte checksum;
  byte words[WORDS]
}

#define STAMP(record) (record.sequence % 2 == 0 -> record.sequence / 2 : 0)
#define BEGUN(record) (record.sequence / 2 + record.sequence % 2)

inline write(record, number) {
  record.sequence = 2 * number - 1;
  record.words[0] = number;
  record.words[1] = number;
  record.checksum = number;
  record.sequence = 2 * number
}

/* For the one process of a model that reads. */
#define READER bool is_new; byte stamp, checksum, copy[WORDS]

inline read_if_new(record, seen) {
  stamp = STAMP(record);
  is_new = false;
  if
  :: stamp == 0 || stamp == seen
  :: else ->
    copy[0] = record.words[0];
    copy[1] = record.words[1];
    checksum = record.checksum;
    is_new = record.sequence == 2 * stamp
  fi;
  d_step {
    if
    :: is_new ->
      /* A sound writer is never taken for a damaged one, and no torn copy is used. */
      assert(checksum == stamp && copy[0] == stamp && copy[1] == stamp);
      seen = stamp
    :: else
    fi;
    stamp = 0; checksum = 0; copy[0] = 0; copy[1] = 0
  }
}
