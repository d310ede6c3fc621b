import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.stream.Collectors;

/** Prints each properties file as a line of JSON: its pairs, or null if Java refuses it. */
public class Settings {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            Properties properties = new Properties();
            try (var reader = Files.newBufferedReader(Path.of(path))) {
                properties.load(reader);
            } catch (IllegalArgumentException refusal) {
                System.out.println("null");
                continue;
            }
            System.out.println(properties.entrySet().stream()
                    .map(pair -> "[" + quoted(pair.getKey()) + "," + quoted(pair.getValue()) + "]")
                    .collect(Collectors.joining(",", "[", "]")));
        }
    }

    static String quoted(Object text) {
        return text.toString().chars()
                .mapToObj(unit -> String.format("\\u%04x", unit))
                .collect(Collectors.joining("", "\"", "\""));
    }
}
