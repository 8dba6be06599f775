// SPDX-License-Identifier: LGPL-2.1-or-later
// Builds, sorts, serialises and compresses made-up replies for so many seconds.
const zlib = require("zlib");

function serve(round) {
	const items = Array.from({ length: 2000 }, (_, i) => ({
		id: (i * 7919 + round) % 10007,
		path: `/user/${i % 300}/item/${i}`.replace(/item/, "thing"),
	}));
	items.sort((a, b) => a.id - b.id);
	return JSON.parse(zlib.gunzipSync(zlib.gzipSync(JSON.stringify(items), { level: 1 }))).length;
}

const end = Date.now() + 1000 * process.argv[2];
for (let round = 0; Date.now() < end; round++) serve(round);
