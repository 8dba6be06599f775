// SPDX-License-Identifier: LGPL-2.1-or-later
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Formats, parses and groups made-up requests for so many seconds. */
public class Service {
	static final Pattern PATH = Pattern.compile("/user/(\\d+)/item/(\\d+)");

	static int serve(Random random) {
		List<String> requests = new ArrayList<>();
		for (int i = 0; i < 2000; i++)
			requests.add(String.format("/user/%d/item/%d", random.nextInt(300), i));
		Map<String, Long> counts = requests.stream()
			.map(request -> PATH.matcher(request).replaceAll("$1"))
			.collect(Collectors.groupingBy(user -> user, TreeMap::new, Collectors.counting()));
		return counts.size();
	}

	public static void main(String[] arguments) {
		long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000;
		Random random = new Random(1);
		while (System.nanoTime() < end)
			serve(random);
	}
}
