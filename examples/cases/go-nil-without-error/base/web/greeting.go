package web

func Greeting(sessions *Sessions, id string) (string, error) {
	return "Welcome", nil
}
