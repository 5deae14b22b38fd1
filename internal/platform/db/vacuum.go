package db

import "context"

// spareBytes is the free space that a SQLite file keeps for new events.
const spareBytes = 16 << 20

// Vacuum returns the free pages of a SQLite file to the file system, in small transactions between which others can write.
func (d *DB) Vacuum(ctx context.Context) error {
	if d.shared {
		return nil
	}
	previousFreeBytes := int64(-1)
	for {
		freeBytes, err := d.Primary.SelectOne(ctx, OneColumn[int64],
			`SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size`)
		if err != nil || freeBytes <= spareBytes || freeBytes == previousFreeBytes {
			return err
		}
		if err := d.Exec(ctx, `PRAGMA incremental_vacuum(512)`); err != nil {
			return err
		}
		previousFreeBytes = freeBytes
	}
}
