from gensim.corpora import Dictionary

words = Dictionary([["river", "bank"], ["bank", "loan"]])
print(words.doc2bow(["bank", "loan", "loan"]))
