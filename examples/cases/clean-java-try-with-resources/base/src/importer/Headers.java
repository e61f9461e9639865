package importer;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

final class Headers {
    static Optional<String> firstLine(Path file) throws IOException {
        BufferedReader reader = Files.newBufferedReader(file);
        try {
            return Optional.ofNullable(reader.readLine());
        } finally {
            reader.close();
        }
    }
}
