package forum;

public class CommentPolicy {
    public record User(Long id, boolean moderator) {}

    public record Comment(Long id, Long authorId, boolean locked) {}

    public boolean mayEdit(User user, Comment comment) {
        if (comment.locked()) {
            return false;
        }
        return user.moderator();
    }
}
